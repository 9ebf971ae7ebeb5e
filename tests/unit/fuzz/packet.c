// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The input is a packet from its IP header on. The parser and the ICRC are given it. */
#include <stdlib.h>
#include <zlib.h>

#include "fuzz.h"
#include "proto/icrc.h"
#include "proto/psn.h"

/* What a receiver ignores, and a sender therefore need not reproduce. */
static void clear_ignored_bits(const struct rove_packet *pkt, u8 *header)
{
	u8 *extension = header + ROVE_BTH_LEN;

	header[1] &= ~0x40;
	header[4] = 0;
	header[8] &= 0x80;
	if (pkt->traits & ROVE_HAS_DETH)
		extension[4] = 0;
	if (pkt->traits & ROVE_HAS_XRCETH) {
		extension[0] = 0;
		extension += 4;
	}
	if (pkt->traits & ROVE_HAS_FETH) {
		memset(extension, 0, 3);
		extension[3] &= 0x3f;
	}
}

static void check_round_trip(const struct rove_packet *pkt, __be32 *header)
{
	__be32 *written = malloc(pkt->header_len);

	rove_packet_write(pkt, written);
	clear_ignored_bits(pkt, (u8 *)header);
	clear_ignored_bits(pkt, (u8 *)written);
	assert(!memcmp(header, written, pkt->header_len));
	free(written);
}

/* By zlib, as the standard words it. @len ends before the ICRC. */
static u32 reference_icrc(const u8 *packet, u32 len, u32 ip_len)
{
	static const u8 ipv4_variant[] = { 1, 8, 10, 11 };
	static const u8 ipv6_variant[] = { 1, 2, 3, 7 };
	bool is_ipv4 = ip_len == sizeof(struct iphdr);
	u8 *masked = malloc(8 + len), *ip = masked + 8, *udp = ip + ip_len;
	u16 ip_length = htons(len + ROVE_ICRC_LEN - (is_ipv4 ? 0 : ip_len));
	u16 udp_length = htons(len + ROVE_ICRC_LEN - ip_len);
	u32 icrc;

	memset(masked, 0xff, 8);
	memcpy(ip, packet, len);
	memcpy(ip + (is_ipv4 ? 2 : 4), &ip_length, sizeof(ip_length));
	memcpy(udp + 4, &udp_length, sizeof(udp_length));
	ip[0] |= is_ipv4 ? 0 : 0x0f;
	for (int i = 0; i < 4; i++)
		ip[(is_ipv4 ? ipv4_variant : ipv6_variant)[i]] = 0xff;
	memset(udp + 6, 0xff, 2);
	udp[sizeof(struct udphdr) + 4] = 0xff;

	icrc = crc32(0, masked, 8 + len);
	free(masked);
	return icrc;
}

static void check_icrc(const struct rove_packet *pkt, const u8 *packet, u32 len, u32 ip_len)
{
	u32 start = ip_len + sizeof(struct udphdr), payload = start + pkt->header_len;
	struct rove_icrc_headers headers;
	struct rove_crc32 crc = {};

	rove_icrc_init(&headers, packet, ip_len == sizeof(struct iphdr));
	memcpy(headers.transport, packet + start, pkt->header_len);
	rove_icrc_start(&crc, &headers, pkt->header_len, len - start, packet[4] << 8 | packet[5]);
	rove_crc32_update(&crc, packet + payload, len - ROVE_ICRC_LEN - payload);
	assert(rove_icrc_finish(crc.value) ==
	       htole32(reference_icrc(packet, len - ROVE_ICRC_LEN, ip_len)));
}

static void check_psn(u32 wire_psn, u32 near)
{
	u32 psn = rove_psn_widen(wire_psn, near);

	assert((psn & ROVE_PSN_MASK) == wire_psn);
	assert(rove_psn_before(psn, near) ? near - psn < ROVE_PSN_HALF :
					    psn - near <= ROVE_PSN_HALF);
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t len)
{
	u32 ip_len = len && bytes[0] >> 7 ? sizeof(struct ipv6hdr) : sizeof(struct iphdr);
	u32 start = ip_len + sizeof(struct udphdr);
	struct rove_packet pkt;
	u32 header_len;
	__be32 *header;

	if (len < start)
		return 0;

	/* Just as much as the parser is promised, so that the sanitizer sees it read more. */
	header_len = min(len - start, ROVE_MAX_HEADER_WORDS * sizeof(*header));
	header = malloc(header_len);
	memcpy(header, bytes + start, header_len);

	if (rove_packet_parse(&pkt, header, len - start)) {
		assert(pkt.header_len <= header_len);
		assert(rove_packet_wire_len(&pkt) == len - start);
		check_round_trip(&pkt, header);
		check_icrc(&pkt, bytes, len, ip_len);
		check_psn(pkt.psn, take(&(struct input){ bytes, len }, 4));
	}
	free(header);
	return 0;
}
