/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The transport sends and executes runs. A run is any one packet, and the MIDDLE packets of the
 * same message that follow it, of which there may be none. One walk of memory serves them all.
 *
 * The headers of those that follow differ only in the PSN, the IP ID and AckReq, so they are built
 * or checked against one template. A CRC is linear, so the ICRC's register after one packet's
 * headers follows from that of the one before.
 */
#ifndef ROVE_PROTO_RUN_H
#define ROVE_PROTO_RUN_H

#include "proto/icrc.h"

#define ROVE_BTH_ACK_REQUEST	cpu_to_be32(BIT(31))

/* All of it describes one packet, without AckReq. */
struct rove_run {
	__be32 bth[ROVE_BTH_LEN / sizeof(__be32)];
	u32 psn;
	u32 mtu;
	u32 crc;
	u16 ip_id;
	bool ip_id_counts;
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

/* The caller supplies the ICRC's register and the IP ID. */
static inline void rove_run_init(struct rove_run *run, const __be32 *bth, u32 mtu)
{
	run->bth[0] = bth[0];
	run->bth[1] = bth[1] & ~ROVE_BTH_VARIANT;
	run->bth[2] = bth[2] & ~ROVE_BTH_ACK_REQUEST;
	run->psn = be32_to_cpu(run->bth[2]);
	run->mtu = mtu;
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
