/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The invariant CRC: CRC-32 over eight 0xff bytes and then the packet from its
 * IP header on, with ones in the fields that routers and switches may change.
 */
#ifndef ROVE_PROTO_ICRC_H
#define ROVE_PROTO_ICRC_H

#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/udp.h>

#include "proto/crc32.h"
#include "proto/packet.h"

/*
 * One packet's headers as the ICRC sees them. The packets of a train share
 * the IP and UDP parts, apart from the lengths and the IP ID.
 */
struct rove_icrc_headers {
	u8 lead[16];
	union {
		struct {
			u8 more_lead[sizeof(struct ipv6hdr) - sizeof(struct iphdr)];
			struct iphdr ipv4;
		};
		struct ipv6hdr ipv6;
	};
	struct udphdr udp;
	__be32 transport[ROVE_MAX_HEADER_WORDS];
	bool is_ipv4;
};

void rove_icrc_init(struct rove_icrc_headers *headers, const void *ip_and_udp, bool is_ipv4);
void rove_icrc_start(struct rove_crc32 *crc, struct rove_icrc_headers *headers, u32 transport_len,
		     u32 wire_len, u16 ip_id);

static inline __le32 rove_icrc_finish(u32 crc)
{
	return cpu_to_le32(~crc);
}

#endif /* ROVE_PROTO_ICRC_H */
