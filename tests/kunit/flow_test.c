// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* How much is sent at once: the window, and the trial of trains. */
#include <kunit/test.h>
#include <linux/time64.h>

#include "proto/trial.h"
#include "proto/window.h"

static void window_halves_on_loss_and_grows_back(struct kunit *test)
{
	struct rove_window window;
	int i;

	rove_window_init(&window, 4096);
	KUNIT_EXPECT_EQ(test, window.packets, 128U);
	rove_window_on_loss(&window);
	KUNIT_EXPECT_EQ(test, window.packets, 64U);
	for (i = 0; i < 10; i++)
		rove_window_on_loss(&window);
	KUNIT_EXPECT_EQ(test, window.packets, 8U);

	for (i = 0; i < 17; i++)
		rove_window_on_ack(&window, 1);
	KUNIT_EXPECT_EQ(test, window.packets, 10U);
	rove_window_on_ack(&window, 1 << 23);
	KUNIT_EXPECT_EQ(test, window.packets, 128U);
}

static void window_admits_one_large_request_alone(struct kunit *test)
{
	struct rove_window window = { .packets = 8 };

	KUNIT_EXPECT_TRUE(test, rove_window_admits(&window, 7, 1));
	KUNIT_EXPECT_FALSE(test, rove_window_admits(&window, 8, 1));
	KUNIT_EXPECT_FALSE(test, rove_window_admits(&window, 1, 64));
	KUNIT_EXPECT_TRUE(test, rove_window_admits(&window, 0, 64));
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
	KUNIT_CASE(window_halves_on_loss_and_grows_back),
	KUNIT_CASE(window_admits_one_large_request_alone),
	KUNIT_CASE(trial_ignores_loss_before_any_train),
	KUNIT_CASE(trial_is_not_proven_by_a_first_packet),
	KUNIT_CASE(trial_once_proven_stays_so),
	KUNIT_CASE(trial_takes_a_new_witness_after_rnr),
	KUNIT_CASE(trial_is_repeated_ever_less_often),
	{}
};

static struct kunit_suite flow_suite = { .name = "rove_flow", .test_cases = cases };

kunit_test_suite(flow_suite);
