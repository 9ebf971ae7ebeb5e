// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Telling a late packet from a lost one. */
#include <kunit/test.h>

#include "proto/reorder.h"

#define MS	NSEC_PER_MSEC

struct path {
	struct rove_reorder reorder;
	u64 now_ns;
	u32 psn;
};

/* A packet is missing for @late_ns, 20 ms after the last. Return: whether that was reported. */
static bool hole(struct path *path, u64 late_ns, bool may_be_resent)
{
	bool waited;

	path->now_ns += 20 * MS;
	path->psn += 10;
	rove_reorder_on_hole(&path->reorder, path->now_ns);
	path->now_ns += late_ns;
	waited = rove_reorder_on_hole(&path->reorder, path->now_ns);
	rove_reorder_on_filled(&path->reorder, path->psn, may_be_resent, path->now_ns);
	return !waited;
}

static void reorder_reports_every_loss_at_once_on_a_path_that_keeps_order(struct kunit *test)
{
	struct path path = {};
	int i;

	for (i = 0; i < 10; i++) {
		KUNIT_EXPECT_TRUE(test, hole(&path, MS, true));
		KUNIT_EXPECT_EQ(test, path.reorder.wait_ns, 0U);
	}
}

static void reorder_waits_once_a_packet_has_been_late(struct kunit *test)
{
	struct path path = {};

	KUNIT_EXPECT_TRUE(test, hole(&path, MS, false));
	KUNIT_EXPECT_FALSE(test, hole(&path, MS + MS / 4, false));
	KUNIT_EXPECT_TRUE(test, hole(&path, 2 * MS, true));
	KUNIT_EXPECT_TRUE(test, hole(&path, 100 * MS, false));
	KUNIT_EXPECT_EQ(test, path.reorder.wait_ns, (u32)ROVE_MAX_SKEW_NS);
}

static void reorder_learns_from_two_needless_repairs_in_a_row(struct kunit *test)
{
	struct path path = {};
	int i;

	for (i = 0; i < 2; i++) {
		KUNIT_EXPECT_TRUE(test, hole(&path, MS, true));
		rove_reorder_on_duplicate(&path.reorder, path.psn, true, path.now_ns);
	}
	KUNIT_EXPECT_FALSE(test, hole(&path, MS, true));
}

static void reorder_is_not_misled_by_a_peer_that_goes_back_n(struct kunit *test)
{
	struct path path = {};

	hole(&path, MS, false);
	rove_reorder_on_duplicate(&path.reorder, path.psn + 1, false, path.now_ns);
	KUNIT_EXPECT_EQ(test, path.reorder.wait_ns, 0U);
}

static void reorder_is_forgotten_after_real_losses_or_a_quiet_second(struct kunit *test)
{
	struct path path = {};
	int i;

	hole(&path, MS, false);
	for (i = 0; i < 4; i++) {
		KUNIT_EXPECT_GT(test, path.reorder.wait_ns, 0U);
		hole(&path, 5 * MS, true);
	}
	KUNIT_EXPECT_EQ(test, path.reorder.wait_ns, 0U);

	hole(&path, MS, false);
	path.now_ns += NSEC_PER_SEC;
	KUNIT_EXPECT_FALSE(test, rove_reorder_on_hole(&path.reorder, path.now_ns));
}

static struct kunit_case cases[] = {
	KUNIT_CASE(reorder_reports_every_loss_at_once_on_a_path_that_keeps_order),
	KUNIT_CASE(reorder_waits_once_a_packet_has_been_late),
	KUNIT_CASE(reorder_learns_from_two_needless_repairs_in_a_row),
	KUNIT_CASE(reorder_is_not_misled_by_a_peer_that_goes_back_n),
	KUNIT_CASE(reorder_is_forgotten_after_real_losses_or_a_quiet_second),
	{}
};

static struct kunit_suite reorder_suite = { .name = "rove_reorder", .test_cases = cases };

kunit_test_suite(reorder_suite);
