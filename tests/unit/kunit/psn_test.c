// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <kunit/test.h>

#include "proto/psn.h"
#include "proto/timing.h"

static void psn_widens_across_both_wraps(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, rove_psn_widen(0x000002, 0x00fffffe), 0x01000002U);
	KUNIT_EXPECT_EQ(test, rove_psn_widen(0xfffffe, 0x01000002), 0x00fffffeU);
	KUNIT_EXPECT_EQ(test, rove_psn_widen(0x000001, 0xffffffff), 1U);
	KUNIT_EXPECT_EQ(test, rove_psn_widen(0xffffff, 0), 0xffffffffU);
	KUNIT_EXPECT_TRUE(test, rove_psn_before(0xffffffff, 1));
	KUNIT_EXPECT_FALSE(test, rove_psn_before(1, 1));
}

static void psn_half_way_round_is_still_the_future(struct kunit *test)
{
	KUNIT_EXPECT_TRUE(test, rove_psn_before(5, rove_psn_widen(0x800005, 5)));
	KUNIT_EXPECT_TRUE(test, rove_psn_before(rove_psn_widen(0x800006, 5), 5));
}

static void psn_count_from_empty_to_2_gib(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, rove_psn_count(0, 1024), 1U);
	KUNIT_EXPECT_EQ(test, rove_psn_count(1024, 1024), 1U);
	KUNIT_EXPECT_EQ(test, rove_psn_count(1025, 1024), 2U);
	KUNIT_EXPECT_EQ(test, rove_psn_count(1U << 31, 256), 1U << 23);
}

static void rnr_delays_are_the_standard_ones(struct kunit *test)
{
	static const u32 microseconds[] = {
		655360, 10, 20, 30, 40, 60, 80, 120, 160, 240, 320, 480, 640, 960, 1280, 1920,
		2560, 3840, 5120, 7680, 10240, 15360, 20480, 30720, 40960, 61440, 81920, 122880,
		163840, 245760, 327680, 491520,
	};
	u8 code;

	for (code = 0; code < ARRAY_SIZE(microseconds); code++)
		KUNIT_EXPECT_EQ(test, rove_rnr_delay_ns(code), microseconds[code] * 1000ULL);
}

static void ack_timeouts_have_a_floor(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, rove_ack_timeout_ns(0), 0ULL);
	KUNIT_EXPECT_EQ(test, rove_ack_timeout_ns(1), 4194304ULL);
	KUNIT_EXPECT_EQ(test, rove_ack_timeout_ns(14), 67108864ULL);
	KUNIT_EXPECT_EQ(test, rove_ack_timeout_ns(31), 8796093022208ULL);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(psn_widens_across_both_wraps),
	KUNIT_CASE(psn_half_way_round_is_still_the_future),
	KUNIT_CASE(psn_count_from_empty_to_2_gib),
	KUNIT_CASE(rnr_delays_are_the_standard_ones),
	KUNIT_CASE(ack_timeouts_have_a_floor),
	{}
};

static struct kunit_suite psn_suite = { .name = "rove_psn", .test_cases = cases };

kunit_test_suite(psn_suite);

MODULE_DESCRIPTION("KUnit tests of rove's protocol logic");
MODULE_LICENSE("Dual MIT/GPL");
