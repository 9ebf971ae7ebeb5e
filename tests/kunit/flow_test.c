// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* How much is sent at once: the window, READ chunks, and the GSO probe. */
#include <kunit/test.h>
#include <linux/time64.h>

#include "proto/gso_probe.h"
#include "requester/reads.h"
#include "requester/recovery.h"

/* Otherwise a window that is full of packets without AckReq would never open. */
static void window_admits_one_packet_when_no_answer_is_owed(struct kunit *test)
{
	struct rove_recovery rec;
	int i;

	rove_recovery_init(&rec, 0);
	rove_recovery_set_window(&rec, ROVE_CWND_INITIAL, ROVE_MAX_IN_FLIGHT);
	for (i = 0; i < 30; i++)
		rove_recovery_on_sent(&rec, 1, false, 1);
	KUNIT_EXPECT_TRUE(test, rove_recovery_may_send(&rec, 1));
	KUNIT_EXPECT_TRUE(test, rove_recovery_needs_ackreq(&rec));
	rove_recovery_on_sent(&rec, 1, true, 1);
	KUNIT_EXPECT_FALSE(test, rove_recovery_may_send(&rec, 1));
}

static void reads_remember_chunks_and_skip_what_is_placed(struct kunit *test)
{
	struct rove_reads reads = {};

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

static void gso_ignores_loss_before_any_train(struct kunit *test)
{
	struct rove_gso_probe probe = {};

	KUNIT_EXPECT_FALSE(test, rove_gso_probe_on_loss(&probe, 0, 0));
	KUNIT_EXPECT_FALSE(test, rove_gso_in_use(&probe));
}

/* A NIC that numbers IP IDs otherwise still gets each train's first packet right. */
static void gso_is_not_confirmed_by_a_first_packet(struct kunit *test)
{
	struct rove_gso_probe probe = {};

	rove_gso_probe_on_train(&probe, 0);
	rove_gso_probe_on_ack(&probe, 0);
	KUNIT_EXPECT_TRUE(test, rove_gso_probe_on_loss(&probe, 0, 0));
	KUNIT_EXPECT_FALSE(test, rove_gso_in_use(&probe));
}

static void gso_once_confirmed_stays_so(struct kunit *test)
{
	struct rove_gso_probe probe = {};

	rove_gso_probe_on_train(&probe, U32_MAX);
	rove_gso_probe_on_train(&probe, 50);
	rove_gso_probe_on_ack(&probe, 0);
	rove_gso_probe_cancel(&probe);
	KUNIT_EXPECT_FALSE(test, rove_gso_probe_on_loss(&probe, 0, 0));
	KUNIT_EXPECT_EQ(test, probe.state, ROVE_GSO_CONFIRMED);
}

static void gso_takes_a_new_test_packet_after_rnr(struct kunit *test)
{
	struct rove_gso_probe probe = {};

	rove_gso_probe_on_train(&probe, 1);
	rove_gso_probe_cancel(&probe);
	rove_gso_probe_on_train(&probe, 2);
	rove_gso_probe_on_ack(&probe, 2);
	KUNIT_EXPECT_EQ(test, probe.state, ROVE_GSO_TESTING);
}

static void gso_is_retried_ever_less_often(struct kunit *test)
{
	static const u64 pauses_s[] = { 1, 8, 64, 512, 512 };
	struct rove_gso_probe probe = {};
	u64 now_ns = 5;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(pauses_s); i++) {
		rove_gso_probe_on_train(&probe, 1);
		KUNIT_ASSERT_TRUE(test, rove_gso_probe_on_loss(&probe, 0, now_ns));
		now_ns += pauses_s[i] * NSEC_PER_SEC;
		rove_gso_probe_retry(&probe, now_ns - 1);
		KUNIT_ASSERT_EQ(test, probe.state, ROVE_GSO_FAILED);
		rove_gso_probe_retry(&probe, now_ns);
		KUNIT_ASSERT_EQ(test, probe.state, ROVE_GSO_UNTESTED);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(window_admits_one_packet_when_no_answer_is_owed),
	KUNIT_CASE(reads_remember_chunks_and_skip_what_is_placed),
	KUNIT_CASE(gso_ignores_loss_before_any_train),
	KUNIT_CASE(gso_is_not_confirmed_by_a_first_packet),
	KUNIT_CASE(gso_once_confirmed_stays_so),
	KUNIT_CASE(gso_takes_a_new_test_packet_after_rnr),
	KUNIT_CASE(gso_is_retried_ever_less_often),
	{}
};

static struct kunit_suite flow_suite = { .name = "rove_flow", .test_cases = cases };

kunit_test_suite(flow_suite);
