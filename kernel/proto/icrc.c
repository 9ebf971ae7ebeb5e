// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/crc32.h>
#include <linux/string.h>

#include "proto/icrc.h"

/* The register once the eight leading 0xff bytes have gone in. */
#define ICRC_SEED	0xdebb20e3
/* FECN, BECN and six reserved bits, in the BTH's second word. */
#define BTH_VARIANT	cpu_to_be32(0xff000000)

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

/**
 * rove_icrc_start() - begin one packet's ICRC
 * @headers: with the packet's transport headers filled in; they gain ones
 * @transport_len: the length of those
 * @wire_len: the length of the UDP payload
 * @ip_id: the ID that the packet has on the wire, if it is IPv4
 *
 * Return: the CRC register, ready for the payload and its padding.
 */
u32 rove_icrc_start(struct rove_icrc_headers *headers, u32 transport_len, u32 wire_len,
		    u16 ip_id)
{
	size_t end = offsetof(struct rove_icrc_headers, transport) + transport_len;
	u32 udp_len = sizeof(struct udphdr) + wire_len;
	size_t start = 0;

	if (headers->is_ipv4) {
		start = offsetof(struct rove_icrc_headers, ipv4);
		headers->ipv4.tot_len = htons(sizeof(struct iphdr) + udp_len);
		headers->ipv4.id = htons(ip_id);
	} else {
		headers->ipv6.payload_len = htons(udp_len);
	}
	headers->udp.len = htons(udp_len);
	headers->transport[1] |= BTH_VARIANT;

	return crc32_le(ICRC_SEED, (u8 *)headers + start, end - start);
}
