// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <kunit/test.h>
#include <linux/crc32.h>
#include <linux/prandom.h>

#include "proto/crc32.h"
#include "proto/icrc.h"

#define LONGEST		4200
#define GUARD		0xa5

static u8 *random_bytes(struct kunit *test, size_t len)
{
	u8 *bytes = kunit_kmalloc(test, len, GFP_KERNEL);
	struct rnd_state random;

	KUNIT_ASSERT_NOT_NULL(test, bytes);
	prandom_seed_state(&random, len);
	prandom_bytes_state(&random, bytes, len);
	return bytes;
}

static bool is_guarded_copy(const u8 *dst, const u8 *src, size_t len)
{
	return !memcmp(dst, src, len) && dst[-1] == GUARD && dst[len] == GUARD;
}

/* A long update comes first, so that short ones too run in an open FPU section. */
static void crc32_variants_agree_with_the_table(struct kunit *test)
{
	const u8 *data = random_bytes(test, LONGEST + 16);
	u8 *copies = random_bytes(test, 2 * (LONGEST + 32));
	size_t len;

	for (len = 0; len <= LONGEST; len += len < 600 ? 1 : 37) {
		const u8 *src = data + len % 16;
		u8 *dst = copies + 1 + len % 13, *moved = dst + LONGEST + 16;
		u32 expected = crc32_le(len, src, len), plain, copied;
		struct rove_crc32 crc = {};

		memset(copies, GUARD, 2 * (LONGEST + 32));
		rove_crc32_update(&crc, data, 1024);
		crc.value = len;
		rove_crc32_update(&crc, src, len);
		plain = crc.value;
		crc.value = len;
		rove_crc32_copy(&crc, dst, src, len);
		copied = crc.value;
		rove_crc32_move(&crc, moved, src, len);
		rove_crc32_end_fpu(&crc);

		KUNIT_ASSERT_EQ_MSG(test, plain, expected, "length %zu", len);
		KUNIT_ASSERT_EQ_MSG(test, copied, expected, "length %zu", len);
		KUNIT_ASSERT_TRUE_MSG(test, is_guarded_copy(dst, src, len), "length %zu", len);
		KUNIT_ASSERT_TRUE_MSG(test, is_guarded_copy(moved, src, len), "length %zu", len);
	}
}

/* As when a softirq interrupts someone else's FPU section. */
static void crc32_works_while_the_fpu_is_taken(struct kunit *test)
{
	const u8 *data = random_bytes(test, 1024);
	struct rove_crc32 outer = {}, inner = {};
	u8 *copy = random_bytes(test, 501);
	bool nested;

	rove_crc32_update(&outer, data, 1024);
	rove_crc32_update(&inner, data, 523);
	rove_crc32_copy(&inner, copy, data + 523, 501);
	nested = inner.in_fpu;
	rove_crc32_end_fpu(&inner);
	rove_crc32_end_fpu(&outer);

	KUNIT_EXPECT_FALSE(test, nested);
	KUNIT_EXPECT_EQ(test, inner.value, crc32_le(0, data, 1024));
	KUNIT_EXPECT_MEMEQ(test, copy, data + 523, 501);
}

/* Over the headers of a packet with 256 bytes of UDP payload, and ID 0x1234. */
static u32 icrc_of(const u8 *packet, bool is_ipv4, u32 transport_len, bool in_train)
{
	size_t ip_len = is_ipv4 ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);
	static const u8 earlier_payload[1024];
	struct rove_icrc_headers headers;
	struct rove_crc32 crc = {};

	memset(&headers, GUARD, sizeof(headers));
	rove_icrc_init(&headers, packet, is_ipv4);
	memcpy(headers.transport, packet + ip_len + sizeof(struct udphdr), transport_len);
	rove_crc32_update(&crc, earlier_payload, in_train ? sizeof(earlier_payload) : 0);
	rove_icrc_start(&crc, &headers, transport_len, 0x100, 0x1234);
	rove_crc32_end_fpu(&crc);
	return crc.value;
}

/* Straight from the definition. @set has offsets, the bits to keep and those to set. */
static void expect_icrc(struct kunit *test, bool is_ipv4, const u8 (*set)[3], size_t count)
{
	size_t i, before = (is_ipv4 ? 20 : 40) + sizeof(struct udphdr);
	size_t len = before + 4 * ROVE_MAX_HEADER_WORDS;
	const u8 *packet = random_bytes(test, len);
	u8 masked[8 + 48 + 4 * ROVE_MAX_HEADER_WORDS];

	memset(masked, 0xff, 8);
	memcpy(masked + 8, packet, len);
	for (i = 0; i < count; i++)
		masked[8 + set[i][0]] = (masked[8 + set[i][0]] & set[i][1]) | set[i][2];

	for (i = ROVE_BTH_LEN; before + i <= len; i += 4) {
		u32 expected = crc32_le(~0, masked, 8 + before + i);

		KUNIT_EXPECT_EQ(test, icrc_of(packet, is_ipv4, i, false), expected);
		KUNIT_EXPECT_EQ(test, icrc_of(packet, is_ipv4, i, true), expected);
	}
}

static void icrc_masks_and_predicts_ipv4(struct kunit *test)
{
	static const u8 set[][3] = {
		{ 1, 0, 0xff }, { 8, 0, 0xff }, { 10, 0, 0xff }, { 11, 0, 0xff }, { 26, 0, 0xff },
		{ 27, 0, 0xff }, { 32, 0, 0xff },
		{ 2, 0, 0x01 }, { 3, 0, 0x1c }, { 4, 0, 0x12 }, { 5, 0, 0x34 }, { 24, 0, 0x01 },
		{ 25, 0, 0x08 },
	};

	expect_icrc(test, true, set, ARRAY_SIZE(set));
}

static void icrc_masks_and_predicts_ipv6(struct kunit *test)
{
	static const u8 set[][3] = {
		{ 0, 0xf0, 0x0f }, { 1, 0, 0xff }, { 2, 0, 0xff }, { 3, 0, 0xff }, { 7, 0, 0xff },
		{ 46, 0, 0xff }, { 47, 0, 0xff }, { 52, 0, 0xff },
		{ 4, 0, 0x01 }, { 5, 0, 0x08 }, { 44, 0, 0x01 }, { 45, 0, 0x08 },
	};

	expect_icrc(test, false, set, ARRAY_SIZE(set));
}

static struct kunit_case cases[] = {
	KUNIT_CASE(crc32_variants_agree_with_the_table),
	KUNIT_CASE(crc32_works_while_the_fpu_is_taken),
	KUNIT_CASE(icrc_masks_and_predicts_ipv4),
	KUNIT_CASE(icrc_masks_and_predicts_ipv6),
	{}
};

static struct kunit_suite crc_suite = { .name = "rove_crc", .test_cases = cases };

kunit_test_suite(crc_suite);
