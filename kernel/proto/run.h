/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A run is a series of MIDDLE packets of one message. Their headers differ only in the PSN,
 * the IP ID and AckReq, so they are built or checked against one template. A CRC is linear,
 * so the ICRC's register after one packet's headers follows from that of the one before.
 */
#ifndef ROVE_PROTO_RUN_H
#define ROVE_PROTO_RUN_H

#include "proto/icrc.h"

#define ROVE_BTH_MIGRATED	cpu_to_be32(BIT(22))
#define ROVE_BTH_ACK_REQUEST	cpu_to_be32(BIT(31))

/* All of it describes the next packet, without AckReq. */
struct rove_run {
	__be32 bth[ROVE_BTH_LEN / sizeof(__be32)];
	u32 psn;
	u32 mtu;
	u32 crc;
	u16 ip_id;
	bool ip_id_counts;
};

/* One packet's payload in registered memory, where it may cross into another page. */
struct rove_payload {
	u8 *first;
	u8 *second;
	u32 first_len;
};

/* What a change in the headers does to the register. The arrays go by the highest bit to flip. */
struct rove_run_terms {
	u32 psn[24];
	u32 ip_id[16];
	u32 ack_request;
};

extern struct rove_run_terms rove_run_terms;

void rove_runs_init(void);

static inline u32 rove_run_wire_len(u32 mtu)
{
	return ROVE_BTH_LEN + mtu + ROVE_ICRC_LEN;
}

/* @opcode is that of a MIDDLE packet with no header but the BTH. */
static inline void rove_run_init(struct rove_run *run, u8 opcode, u32 dest_qpn, u32 psn, u32 mtu)
{
	run->bth[0] = cpu_to_be32(opcode << 24 | ROVE_DEFAULT_PKEY) | ROVE_BTH_MIGRATED;
	run->bth[1] = cpu_to_be32(dest_qpn & ROVE_QPN_MASK);
	run->bth[2] = cpu_to_be32(psn & GENMASK(23, 0));
	run->psn = psn;
	run->mtu = mtu;
}

static inline void rove_run_start_icrc(struct rove_run *run, struct rove_crc32 *crc,
				       struct rove_icrc_headers *headers, u16 ip_id, bool id_counts)
{
	memcpy(headers->transport, run->bth, sizeof(run->bth));
	rove_icrc_start(crc, headers, ROVE_BTH_LEN, rove_run_wire_len(run->mtu), ip_id);
	run->crc = crc->value;
	run->ip_id = ip_id;
	run->ip_id_counts = id_counts && headers->is_ipv4;
}

/* Any change of the ID is a sum of terms that each flip its lowest bits. */
static inline void rove_run_set_ip_id(struct rove_run *run, u16 ip_id)
{
	u32 flips = run->ip_id_counts ? run->ip_id ^ ip_id : 0;

	for (flips ^= flips >> 1; flips; flips &= flips - 1)
		run->crc ^= rove_run_terms.ip_id[__ffs(flips)];
	run->ip_id = ip_id;
}

/* Adding one flips the bits up to the lowest that is then set, or all of them. */
static __always_inline void rove_run_next(struct rove_run *run)
{
	run->psn++;
	run->bth[2] = cpu_to_be32(run->psn & GENMASK(23, 0));
	run->crc ^= rove_run_terms.psn[__ffs(run->psn | BIT(23))];
	if (run->ip_id_counts)
		run->crc ^= rove_run_terms.ip_id[__ffs(++run->ip_id | BIT(15))];
}

#endif /* ROVE_PROTO_RUN_H */
