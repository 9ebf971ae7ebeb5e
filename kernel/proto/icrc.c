// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/kernel.h>
#include <linux/string.h>

#include "proto/icrc.h"

static void icrc_copy_ipv6(struct ipv6hdr *to, const void *from)
{
	memcpy(to, from, sizeof(*to));
	to->priority = 0xf;
	memset(to->flow_lbl, 0xff, sizeof(to->flow_lbl));
	to->hop_limit = 0xff;
}

/* @ip_and_udp is an IP header without options and the UDP header behind it, or a GRH. */
void rove_icrc_init(struct rove_icrc_headers *headers, const void *ip_and_udp, bool is_ipv4)
{
	const u8 *next_header = ip_and_udp + offsetof(struct ipv6hdr, nexthdr);

	headers->is_ipv4 = is_ipv4;
	if (is_ipv4) {
		memcpy(&headers->ipv4, ip_and_udp, sizeof(struct iphdr));
		memcpy(&headers->udp, ip_and_udp + sizeof(struct iphdr), sizeof(struct udphdr));
		headers->ipv4.tos = 0xff;
		headers->ipv4.ttl = 0xff;
		headers->ipv4.check = (__force __sum16)0xffff;
	} else {
		headers->is_v1 = *next_header == ROVE_GRH_NEXT_BTH;
		icrc_copy_ipv6(headers->is_v1 ? &headers->grh : &headers->ipv6, ip_and_udp);
		if (headers->is_v1)
			return;
		memcpy(&headers->udp, ip_and_udp + sizeof(struct ipv6hdr), sizeof(struct udphdr));
	}
	headers->udp.check = (__force __sum16)0xffff;
}
