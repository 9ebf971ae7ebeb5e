// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <kunit/test.h>
#include <linux/prandom.h>

#include "proto/packet.h"

#define WORD(value)	cpu_to_be32(value)

static void packet_write_lays_out_a_padded_write(struct kunit *test)
{
	const __be32 expected[] = {
		WORD(0x0bf0ffff), WORD(0x00123456), WORD(0x80abcdef), WORD(0x01020304),
		WORD(0x05060708), WORD(0x0a0b0c0d), WORD(5), WORD(0xcafef00d),
	};
	struct rove_packet pkt = {
		.addr = 0x0102030405060708, .rkey = 0x0a0b0c0d, .dma_len = 5,
		.imm = WORD(0xcafef00d),
	};
	__be32 header[ROVE_MAX_HEADER_WORDS];

	rove_packet_init(&pkt, ROVE_OP_WRITE_ONLY_IMM, 0x123456, 0x7fabcdef, 5);
	pkt.solicited = true;
	pkt.ack_request = true;
	rove_packet_write(&pkt, header);
	KUNIT_EXPECT_MEMEQ(test, header, expected, sizeof(expected));
	KUNIT_EXPECT_EQ(test, rove_packet_wire_len(&pkt), 32U + 8 + 4);
}

static void packet_parse_takes_swap_before_compare(struct kunit *test)
{
	/* FECN, BECN and reserved bits are all set. */
	const __be32 header[] = {
		WORD(0x13407fff), WORD(0xff000011), WORD(0x7f000022), WORD(1), WORD(2), WORD(3),
		WORD(4), WORD(5), WORD(6), WORD(7),
	};
	struct rove_packet pkt;

	KUNIT_ASSERT_TRUE(test, rove_packet_parse(&pkt, header, sizeof(header) + ROVE_ICRC_LEN));
	KUNIT_EXPECT_TRUE(test, pkt.traits & ROVE_IS_ATOMIC);
	KUNIT_EXPECT_EQ(test, pkt.pkey, 0x7fff);
	KUNIT_EXPECT_EQ(test, pkt.dest_qpn, 0x11U);
	KUNIT_EXPECT_EQ(test, pkt.psn, 0x22U);
	KUNIT_EXPECT_FALSE(test, pkt.ack_request);
	KUNIT_EXPECT_EQ(test, pkt.addr, 0x100000002ULL);
	KUNIT_EXPECT_EQ(test, pkt.rkey, 3U);
	KUNIT_EXPECT_EQ(test, pkt.swap_add, 0x400000005ULL);
	KUNIT_EXPECT_EQ(test, pkt.compare, 0x600000007ULL);
}

static void packet_header_lengths_are_the_standard_ones(struct kunit *test)
{
	static const u8 lengths[256] = {
		12, 12, 12, 16, 12, 16, 28, 12, 12, 16, 28, 32,
		28, 16, 12, 16, 16, 16, 24, 40, 40, 0, 16, 16,
		[0x1c] = 32, 28,
		[0x20] = 12, 12, 12, 16, 12, 16, 28, 12, 12, 16, 28, 32,
		[0x64] = 20, 24,
		[0x81] = 12,
		[0xa0] = 16, 16, 16, 20, 16, 20, 32, 16, 16, 20, 32, 36,
		32, 16, 12, 16, 16, 16, 24, 44, 44, 0, 20, 20,
		[0xbc] = 36, 32,
	};
	u32 opcode;

	for (opcode = 0; opcode < ARRAY_SIZE(lengths); opcode++) {
		u32 traits = rove_opcode_traits(opcode);

		KUNIT_EXPECT_EQ_MSG(test, traits ? rove_header_len(traits) : 0, lengths[opcode],
				    "opcode %#x", opcode);
	}
}

static bool parses(u32 first_word, u32 wire_len)
{
	const __be32 header[ROVE_MAX_HEADER_WORDS] = { WORD(first_word) };
	struct rove_packet pkt;

	return rove_packet_parse(&pkt, header, wire_len);
}

static void packet_parse_refuses_what_is_malformed(struct kunit *test)
{
	KUNIT_EXPECT_TRUE(test, parses(0x0400ffff, 16));
	KUNIT_EXPECT_FALSE_MSG(test, parses(0x0400ffff, 12), "no ICRC");
	KUNIT_EXPECT_FALSE_MSG(test, parses(0x0400ffff, 18), "unpadded");
	KUNIT_EXPECT_FALSE_MSG(test, parses(0x0401ffff, 16), "version 1");
	KUNIT_EXPECT_FALSE_MSG(test, parses(0x0410ffff, 16), "padding but no payload");
	KUNIT_EXPECT_FALSE_MSG(test, parses(0x0a00ffff, 28), "part of an RETH");
	KUNIT_EXPECT_FALSE_MSG(test, parses(0x1100ffff, 24), "an ACK with payload");
}

/* Each buffer is exactly as long as its packet, so KASAN sees any read beyond it. */
static void packet_parse_stays_inside_random_packets(struct kunit *test)
{
	u32 opcode, len, accepted = 0;
	struct rnd_state random;

	prandom_seed_state(&random, 1);
	for (len = 1; len <= 64; len++) {
		u8 *bytes = kunit_kmalloc(test, len + 1, GFP_KERNEL);

		KUNIT_ASSERT_NOT_NULL(test, bytes);
		for (opcode = 0; opcode < 256; opcode++) {
			struct rove_packet pkt;

			prandom_bytes_state(&random, bytes, len + 1);
			bytes[0] = opcode;
			bytes[1] &= 0xf0;
			if (!rove_packet_parse(&pkt, (__be32 *)bytes, len + 1))
				continue;
			accepted++;
			KUNIT_ASSERT_EQ(test, rove_packet_wire_len(&pkt), len + 1);
		}
	}
	KUNIT_EXPECT_GT(test, accepted, 100U);
}

static bool fits(u8 opcode, u32 payload_len)
{
	struct rove_packet pkt;

	rove_packet_init(&pkt, opcode, 0, 0, payload_len);
	return rove_payload_fits_mtu(&pkt, 1024);
}

static void packet_payload_must_suit_its_place(struct kunit *test)
{
	KUNIT_EXPECT_TRUE(test, fits(ROVE_OP_SEND_MIDDLE, 1024));
	KUNIT_EXPECT_FALSE(test, fits(ROVE_OP_SEND_MIDDLE, 1020));
	KUNIT_EXPECT_FALSE(test, fits(ROVE_OP_WRITE_FIRST, 1028));
	KUNIT_EXPECT_TRUE(test, fits(ROVE_OP_SEND_LAST, 1));
	KUNIT_EXPECT_FALSE(test, fits(ROVE_OP_SEND_LAST, 0));
	KUNIT_EXPECT_TRUE(test, fits(ROVE_OP_SEND_ONLY, 0));
	KUNIT_EXPECT_FALSE(test, fits(ROVE_OP_SEND_ONLY, 1025));
}

static struct kunit_case cases[] = {
	KUNIT_CASE(packet_write_lays_out_a_padded_write),
	KUNIT_CASE(packet_parse_takes_swap_before_compare),
	KUNIT_CASE(packet_header_lengths_are_the_standard_ones),
	KUNIT_CASE(packet_parse_refuses_what_is_malformed),
	KUNIT_CASE(packet_parse_stays_inside_random_packets),
	KUNIT_CASE(packet_payload_must_suit_its_place),
	{}
};

static struct kunit_suite packet_suite = { .name = "rove_packet", .test_cases = cases };

kunit_test_suite(packet_suite);
