// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/kernel.h>
#include <linux/string.h>

#include "proto/icrc.h"

/* @ip_and_udp is an IP header without options, and the UDP header behind it. */
void rove_icrc_init(struct rove_icrc_headers *headers, const void *ip_and_udp, bool is_ipv4)
{
	headers->is_ipv4 = is_ipv4;
	if (is_ipv4) {
		memcpy(&headers->ipv4, ip_and_udp, sizeof(struct iphdr));
		memcpy(&headers->udp, ip_and_udp + sizeof(struct iphdr), sizeof(struct udphdr));
		headers->ipv4.tos = 0xff;
		headers->ipv4.ttl = 0xff;
		headers->ipv4.check = (__force __sum16)0xffff;
	} else {
		memcpy(&headers->ipv6, ip_and_udp, sizeof(struct ipv6hdr));
		memcpy(&headers->udp, ip_and_udp + sizeof(struct ipv6hdr), sizeof(struct udphdr));
		headers->ipv6.priority = 0xf;
		memset(headers->ipv6.flow_lbl, 0xff, sizeof(headers->ipv6.flow_lbl));
		headers->ipv6.hop_limit = 0xff;
	}
	headers->udp.check = (__force __sum16)0xffff;
}
