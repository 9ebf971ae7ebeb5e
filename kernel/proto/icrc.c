// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/crc32.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "proto/icrc.h"

/* The register once the eight leading 0xff bytes have gone in. */
#define ICRC_SEED	0xdebb20e3
/* FECN, BECN and six reserved bits, in the BTH's second word. */
#define BTH_VARIANT	cpu_to_be32(0xff000000)

/*
 * From a register of zero, any number of zeros and then four 0xff bytes also
 * lead to the seed. That rounds the headers up to whole blocks for the FPU.
 */
#define LEAD_ONES	4
#define BLOCK		16
#define MIN_BLOCKS_LEN	64U

static size_t ip_offset(const struct rove_icrc_headers *headers)
{
	return headers->is_ipv4 ? offsetof(struct rove_icrc_headers, ipv4) :
				  offsetof(struct rove_icrc_headers, ipv6);
}

/* @ip_and_udp is an IP header without options, and the UDP header behind it. */
void rove_icrc_init(struct rove_icrc_headers *headers, const void *ip_and_udp, bool is_ipv4)
{
	headers->is_ipv4 = is_ipv4;
	memset(headers, 0, offsetof(struct rove_icrc_headers, ipv4));
	memset((u8 *)headers + ip_offset(headers) - LEAD_ONES, 0xff, LEAD_ONES);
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
 * @crc: left ready for the payload and its padding
 * @headers: with the packet's transport headers filled in; they gain ones
 * @transport_len: the length of those
 * @wire_len: the length of the UDP payload
 * @ip_id: the ID that the packet has on the wire, if it is IPv4
 */
void rove_icrc_start(struct rove_crc32 *crc, struct rove_icrc_headers *headers, u32 transport_len,
		     u32 wire_len, u16 ip_id)
{
	size_t end = offsetof(struct rove_icrc_headers, transport) + transport_len;
	u32 udp_len = sizeof(struct udphdr) + wire_len;
	u32 len = end - ip_offset(headers);

	if (headers->is_ipv4) {
		headers->ipv4.tot_len = htons(sizeof(struct iphdr) + udp_len);
		headers->ipv4.id = htons(ip_id);
	} else {
		headers->ipv6.payload_len = htons(udp_len);
	}
	headers->udp.len = htons(udp_len);
	headers->transport[1] |= BTH_VARIANT;

	if (!crc->in_fpu) {
		crc->value = crc32_le(ICRC_SEED, (u8 *)headers + end - len, len);
		return;
	}
	len = max(round_up(LEAD_ONES + len, BLOCK), MIN_BLOCKS_LEN);
	crc->value = 0;
	rove_crc32_update(crc, (u8 *)headers + end - len, len);
}
