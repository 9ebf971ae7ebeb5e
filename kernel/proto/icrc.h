/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The invariant CRC: CRC-32 over eight 0xff bytes and then the packet from its
 * IP header or GRH on, with ones in the fields that routers and switches may change.
 */
#ifndef ROVE_PROTO_ICRC_H
#define ROVE_PROTO_ICRC_H

#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/udp.h>

#include "proto/crc32.h"
#include "proto/packet.h"

/* The register once the eight leading 0xff bytes have gone in. */
#define ROVE_ICRC_SEED		0xdebb20e3
/* The next header of a RoCEv1 GRH. */
#define ROVE_GRH_NEXT_BTH	0x1b
/* FECN, BECN and six reserved bits, in the BTH's second word. */
#define ROVE_BTH_VARIANT	cpu_to_be32(0xff000000)

/*
 * One packet's headers as the ICRC sees them. The packets of a train share
 * the IP and UDP parts, apart from the lengths and the IP ID.
 */
struct rove_icrc_headers {
	union {
		struct {
			u8 before_ipv4[sizeof(struct ipv6hdr) - sizeof(struct iphdr)];
			struct iphdr ipv4;
			struct udphdr udp;	/* behind IPv6 too */
		};
		struct ipv6hdr ipv6;
		struct {
			u8 before_grh[sizeof(struct udphdr)];
			struct ipv6hdr grh;
		};
	};
	__be32 transport[ROVE_MAX_HEADER_WORDS];
	bool is_ipv4;
	bool is_v1;
};

void rove_icrc_init(struct rove_icrc_headers *headers, const void *ip_and_udp, bool is_ipv4);

/**
 * rove_icrc_start() - begin one packet's ICRC
 * @crc: left ready for the payload and its padding
 * @headers: with the packet's transport headers filled in; they gain ones
 * @transport_len: the length of those
 * @wire_len: the length from the BTH to the end of the ICRC
 * @ip_id: the ID that the packet has on the wire, if it is IPv4
 */
static __always_inline void rove_icrc_start(struct rove_crc32 *crc,
					    struct rove_icrc_headers *headers, u32 transport_len,
					    u32 wire_len, u16 ip_id)
{
	u32 end = offsetof(struct rove_icrc_headers, transport) + transport_len;
	u32 udp_len = sizeof(struct udphdr) + wire_len;
	u32 start = 0;

	if (headers->is_ipv4) {
		headers->ipv4.tot_len = htons(sizeof(struct iphdr) + udp_len);
		headers->ipv4.id = htons(ip_id);
		headers->udp.len = htons(udp_len);
		start = sizeof(headers->before_ipv4);
	} else if (!headers->is_v1) {
		headers->ipv6.payload_len = htons(udp_len);
		headers->udp.len = htons(udp_len);
	} else {
		headers->grh.payload_len = htons(wire_len);
		start = sizeof(headers->before_grh);
	}
	headers->transport[1] |= ROVE_BTH_VARIANT;

	crc->value = ROVE_ICRC_SEED;
	rove_crc32_headers(crc, (u8 *)headers + start, end - start, wire_len - transport_len);
}

static inline __le32 rove_icrc_finish(u32 crc)
{
	return cpu_to_le32(~crc);
}

#endif /* ROVE_PROTO_ICRC_H */
