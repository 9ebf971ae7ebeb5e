// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* How much is sent at once: the window, READ chunks, and the trial of trains. */
#include <kunit/test.h>
#include <linux/time64.h>

#include "proto/reads.h"
#include "proto/recovery.h"
#include "proto/trial.h"

static void window_doubles_until_a_loss_and_then_creeps(struct kunit *test)
{
	struct rove_window window;
	int i;

	rove_window_init(&window, 4096);
	rove_window_on_ack(&window, 10);
	KUNIT_EXPECT_EQ(test, window.packets, 20U);
	rove_window_on_ack(&window, 200);
	KUNIT_EXPECT_EQ(test, window.packets, 128U);
	rove_window_halve(&window);
	KUNIT_EXPECT_EQ(test, window.packets, 64U);
	for (i = 0; i < 10; i++)
		rove_window_halve(&window);
	KUNIT_EXPECT_EQ(test, window.packets, 8U);

	for (i = 0; i < 33; i++)
		rove_window_on_ack(&window, 1);
	KUNIT_EXPECT_EQ(test, window.packets, 10U);
}

static void window_gives_up_only_what_queues(struct kunit *test)
{
	struct rove_window window = { .packets = 200 };

	rove_window_trim(&window, 200);
	KUNIT_EXPECT_EQ(test, window.packets, 200U);
	rove_window_trim(&window, 80);
	KUNIT_EXPECT_EQ(test, window.packets, 176U);
	rove_window_trim(&window, 1);
	KUNIT_EXPECT_EQ(test, window.packets, 132U);
}

/* Or a window that shrank below the unasked packets in flight would never open. */
static void window_admits_one_packet_when_no_answer_is_owed(struct kunit *test)
{
	struct rove_recovery rec;
	int i;

	rove_recovery_init(&rec, 0, 1024);
	for (i = 0; i < 30; i++)
		rove_recovery_sent(&rec, 1, false, 1);
	KUNIT_EXPECT_TRUE(test, rove_recovery_admits(&rec, 1) && rove_recovery_must_ask(&rec));
	rove_recovery_sent(&rec, 1, true, 1);
	KUNIT_EXPECT_FALSE(test, rove_recovery_admits(&rec, 1));
}

static void reads_remember_chunks_and_skip_what_is_placed(struct kunit *test)
{
	struct rove_reads reads = {};

	rove_reads_asked(&reads, U32_MAX);
	rove_reads_asked(&reads, 4);
	rove_reads_mark_placed(&reads, U32_MAX);
	rove_reads_mark_placed(&reads, 0);
	rove_reads_mark_placed(&reads, 0);
	KUNIT_EXPECT_EQ(test, rove_reads_old_chunk(&reads, U32_MAX - 2, false), 3U);
	KUNIT_EXPECT_EQ(test, rove_reads_old_chunk(&reads, U32_MAX - 2, true), 2U);

	KUNIT_EXPECT_EQ(test, rove_reads_pass(&reads, U32_MAX - 2, 5), U32_MAX - 1);
	KUNIT_EXPECT_EQ(test, rove_reads_pass(&reads, U32_MAX - 1, 5), 1U);
	KUNIT_EXPECT_EQ(test, reads.outstanding, 1U);
	KUNIT_EXPECT_EQ(test, reads.placed_count, 0U);
	KUNIT_EXPECT_EQ(test, rove_reads_old_chunk(&reads, 1, true), 4U);
}

static void trial_ignores_loss_before_any_train(struct kunit *test)
{
	struct rove_trial trial = {};

	KUNIT_EXPECT_FALSE(test, rove_trial_lost(&trial, 0, 0));
	KUNIT_EXPECT_FALSE(test, rove_trial_under_way(&trial));
}

/* A NIC that numbers IP IDs otherwise still gets each train's first packet right. */
static void trial_is_not_proven_by_a_first_packet(struct kunit *test)
{
	struct rove_trial trial = {};

	rove_trial_train_sent(&trial, 0);
	rove_trial_delivered(&trial, 0);
	KUNIT_EXPECT_TRUE(test, rove_trial_lost(&trial, 0, 0));
	KUNIT_EXPECT_FALSE(test, rove_trial_under_way(&trial));
}

static void trial_once_proven_stays_so(struct kunit *test)
{
	struct rove_trial trial = {};

	rove_trial_train_sent(&trial, U32_MAX);
	rove_trial_train_sent(&trial, 50);
	rove_trial_delivered(&trial, 0);
	rove_trial_void(&trial);
	KUNIT_EXPECT_FALSE(test, rove_trial_lost(&trial, 0, 0));
	KUNIT_EXPECT_EQ(test, trial.state, ROVE_TRIAL_PROVEN);
}

static void trial_takes_a_new_witness_after_rnr(struct kunit *test)
{
	struct rove_trial trial = {};

	rove_trial_train_sent(&trial, 1);
	rove_trial_void(&trial);
	rove_trial_train_sent(&trial, 2);
	rove_trial_delivered(&trial, 2);
	KUNIT_EXPECT_EQ(test, trial.state, ROVE_TRIAL_TRYING);
}

static void trial_is_repeated_ever_less_often(struct kunit *test)
{
	static const u64 pauses_s[] = { 1, 8, 64, 512, 512 };
	struct rove_trial trial = {};
	u64 now_ns = 5;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(pauses_s); i++) {
		rove_trial_train_sent(&trial, 1);
		KUNIT_ASSERT_TRUE(test, rove_trial_lost(&trial, 0, now_ns));
		now_ns += pauses_s[i] * NSEC_PER_SEC;
		rove_trial_reopen(&trial, now_ns - 1);
		KUNIT_ASSERT_EQ(test, trial.state, ROVE_TRIAL_FAILED);
		rove_trial_reopen(&trial, now_ns);
		KUNIT_ASSERT_EQ(test, trial.state, ROVE_TRIAL_UNTRIED);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(window_doubles_until_a_loss_and_then_creeps),
	KUNIT_CASE(window_gives_up_only_what_queues),
	KUNIT_CASE(window_admits_one_packet_when_no_answer_is_owed),
	KUNIT_CASE(reads_remember_chunks_and_skip_what_is_placed),
	KUNIT_CASE(trial_ignores_loss_before_any_train),
	KUNIT_CASE(trial_is_not_proven_by_a_first_packet),
	KUNIT_CASE(trial_once_proven_stays_so),
	KUNIT_CASE(trial_takes_a_new_witness_after_rnr),
	KUNIT_CASE(trial_is_repeated_ever_less_often),
	{}
};

static struct kunit_suite flow_suite = { .name = "rove_flow", .test_cases = cases };

kunit_test_suite(flow_suite);
