// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* How much is sent at once: READ chunks, and the GSO probe. */
#include <kunit/test.h>
#include <linux/time64.h>

#include "proto/gso_probe.h"
#include "requester/reads.h"

static void reads_remember_chunks_and_skip_what_is_placed(struct kunit *test)
{
	static struct rove_reads reads;

	rove_reads_on_request(&reads, U32_MAX);
	rove_reads_on_request(&reads, 4);
	rove_reads_mark_placed(&reads, U32_MAX);
	rove_reads_mark_placed(&reads, 0);
	rove_reads_mark_placed(&reads, 0);
	KUNIT_EXPECT_EQ(test, rove_reads_old_chunk(&reads, U32_MAX - 2, false), 3U);
	KUNIT_EXPECT_EQ(test, rove_reads_old_chunk(&reads, U32_MAX - 2, true), 2U);

	KUNIT_EXPECT_EQ(test, rove_reads_advance(&reads, U32_MAX - 2, 5), U32_MAX - 1);
	KUNIT_EXPECT_EQ(test, rove_reads_advance(&reads, U32_MAX - 1, 5), 1U);
	KUNIT_EXPECT_EQ(test, reads.outstanding, 1U);
	KUNIT_EXPECT_EQ(test, reads.placed_count, 0U);
	KUNIT_EXPECT_EQ(test, rove_reads_old_chunk(&reads, 1, true), 4U);
}

#define ARRIVES	U32_MAX

struct path {
	struct rove_gso_probe probe;
	u32 psn;
	u64 now_ns;
};

/* Sends up to 20 such trains. Return: how many it took to fall back, or 0. */
static u32 trains_to_fall_back(struct path *path, u32 packets, u32 segment_len, u32 lost)
{
	u32 i, first;

	for (i = 1; i <= 20; i++) {
		first = path->psn;
		path->psn += packets;
		rove_gso_probe_on_train(&path->probe, first, path->psn - 1, packets, segment_len);
		if (lost == ARRIVES)
			rove_gso_probe_on_ack(&path->probe, path->psn);
		else if (rove_gso_probe_on_loss(&path->probe, first + lost, path->now_ns))
			return i;
	}
	return 0;
}

static void gso_is_not_proven_by_trains_that_the_stack_cuts(struct kunit *test)
{
	struct path path = { .psn = U32_MAX - 100 };

	trains_to_fall_back(&path, 2, 1040, ARRIVES);
	trains_to_fall_back(&path, 60, 32, ARRIVES);
	KUNIT_EXPECT_EQ(test, trains_to_fall_back(&path, 10, 1040, 1), 3U);
}

static void gso_that_is_proven_can_lose_its_trust(struct kunit *test)
{
	struct path path = {};

	trains_to_fall_back(&path, 10, 1040, ARRIVES);
	KUNIT_EXPECT_EQ(test, trains_to_fall_back(&path, 10, 1040, 0), 8U);
	KUNIT_EXPECT_FALSE(test, path.probe.in_use);
}

static void gso_is_not_blamed_for_losses_by_chance(struct kunit *test)
{
	struct rove_gso_probe probe = {};
	u32 i;

	for (i = 0; i < 100; i++) {
		rove_gso_probe_on_train(&probe, 60 * i, 60 * i + 59, 60, 1040);
		KUNIT_EXPECT_FALSE(test, rove_gso_probe_on_loss(&probe, 60 * i + i / 2 % 5, 0));
	}
}

static void gso_is_not_blamed_for_a_dead_or_slow_peer(struct kunit *test)
{
	struct rove_gso_probe dead = {}, slow = {};
	u32 i;

	for (i = 0; i < 20; i++) {
		rove_gso_probe_on_train(&dead, 0, 9, 10, 1040);
		KUNIT_EXPECT_FALSE(test, rove_gso_probe_on_loss(&dead, 0, 0));
		rove_gso_probe_on_train(&slow, 10 * i, 10 * i + 9, 10, 1040);
		KUNIT_EXPECT_FALSE(test, rove_gso_probe_on_silence(&slow, 10 * i, 0));
		rove_gso_probe_on_ack(&slow, 10 * i + 10);
	}
	KUNIT_EXPECT_EQ(test, slow.proven, 0);
}

static void gso_is_retried_ever_less_often(struct kunit *test)
{
	static const u64 pauses_s[] = { 1, 8, 64, 512, 512 };
	struct path path = {};
	size_t i;

	for (i = 0; i < ARRAY_SIZE(pauses_s); i++) {
		KUNIT_ASSERT_EQ(test, trains_to_fall_back(&path, 10, 1040, 1), i ? 1U : 3U);
		path.now_ns += pauses_s[i] * NSEC_PER_SEC;
		KUNIT_ASSERT_FALSE(test, rove_gso_allowed(&path.probe, path.now_ns - 1));
		KUNIT_ASSERT_TRUE(test, rove_gso_allowed(&path.probe, path.now_ns));
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(reads_remember_chunks_and_skip_what_is_placed),
	KUNIT_CASE(gso_is_not_proven_by_trains_that_the_stack_cuts),
	KUNIT_CASE(gso_that_is_proven_can_lose_its_trust),
	KUNIT_CASE(gso_is_not_blamed_for_losses_by_chance),
	KUNIT_CASE(gso_is_not_blamed_for_a_dead_or_slow_peer),
	KUNIT_CASE(gso_is_retried_ever_less_often),
	{}
};

static struct kunit_suite flow_suite = { .name = "rove_flow", .test_cases = cases };

kunit_test_suite(flow_suite);
