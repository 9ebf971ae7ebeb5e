// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The two windows, on a path whose queue is whatever exceeds its capacity. */
#include <kunit/test.h>
#include <linux/time64.h>

#include "cc/algorithms.h"

#define US		NSEC_PER_USEC
#define MS		NSEC_PER_MSEC
#define TARGET_NS	(1250 * US)

struct flow {
	struct rove_cc cc;
	struct rove_cc_env env;
	u32 base_ns;
	u32 packet_ns;		/* at the bottleneck */
	u32 rival_ns;		/* the queue that somebody else keeps there */
};

static void start(struct flow *flow, const struct rove_cc_ops *ops, u32 base_ns, u32 packet_ns)
{
	*flow = (struct flow){
		.env = { .now_ns = NSEC_PER_SEC, .target_ns = TARGET_NS },
		.base_ns = base_ns,
		.packet_ns = packet_ns,
	};
	rove_cc_start(&flow->cc, ops);
}

static u32 rtt_of(const struct flow *flow)
{
	return max(flow->base_ns, flow->cc.cwnd * flow->packet_ns) + flow->rival_ns;
}

static void acknowledge(struct flow *flow, u32 packets)
{
	struct rove_ack ack = { .packets = packets, .rtt_ns = rtt_of(flow) };

	flow->env.now_ns += max(ack.rtt_ns, flow->cc.gap_ns);
	flow->cc.used = packets;
	rove_rtt_add(&flow->cc.rtt, &ack);
	flow->cc.ops->on_ack(&flow->cc, &flow->env, &ack);
}

/* Keeps the window full. Return: the longest round trip. */
static u32 send_for(struct flow *flow, u64 ns)
{
	u64 end_ns = flow->env.now_ns + ns;
	u32 longest_ns = 0;

	while (flow->env.now_ns < end_ns) {
		longest_ns = max(longest_ns, rtt_of(flow));
		acknowledge(flow, flow->cc.cwnd);
	}
	return longest_ns;
}

static void lose(struct flow *flow, enum rove_loss loss)
{
	flow->cc.ops->on_loss(&flow->cc, &flow->env, loss);
}

static void loss_window_doubles_until_a_loss_and_then_creeps(struct kunit *test)
{
	struct flow flow;
	int i;

	start(&flow, &rove_loss_ops, 50 * US, 0);
	for (i = 0; i < 3; i++)
		acknowledge(&flow, flow.cc.cwnd);
	KUNIT_EXPECT_EQ(test, flow.cc.cwnd, 80U);
	lose(&flow, ROVE_LOSS_BURST);
	lose(&flow, ROVE_LOSS_OLD);
	KUNIT_EXPECT_EQ(test, flow.cc.cwnd, 40U);
	for (i = 0; i < 10; i++)
		lose(&flow, ROVE_LOSS_BURST);
	KUNIT_EXPECT_EQ(test, flow.cc.cwnd, 8U);

	for (i = 0; i < 33; i++)
		acknowledge(&flow, 1);
	KUNIT_EXPECT_EQ(test, flow.cc.cwnd, 10U);
}

/* Return: the window after a single loss, on a path that holds @bdp packets. */
static u32 cwnd_after_loss(u32 cwnd, u32 bdp)
{
	struct flow flow;

	start(&flow, &rove_loss_ops, 0, 0);
	flow.cc.cwnd = cwnd;
	flow.cc.rtt = (struct rove_rtt){ .smoothed_ns = cwnd, .min_ns = bdp };
	lose(&flow, ROVE_LOSS_SINGLE);
	return flow.cc.cwnd;
}

static void loss_window_gives_up_only_what_queues(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, cwnd_after_loss(200, 200), 200U);
	KUNIT_EXPECT_EQ(test, cwnd_after_loss(200, 80), 176U);
	KUNIT_EXPECT_EQ(test, cwnd_after_loss(176, 1), 132U);
}

static void no_window_grows_while_it_is_not_used(struct kunit *test)
{
	const struct rove_cc_ops *const all[] = { &rove_loss_ops, &rove_delay_ops };
	struct flow flow;
	size_t i, n;

	for (i = 0; i < ARRAY_SIZE(all); i++) {
		start(&flow, all[i], 50 * US, 0);
		for (n = 0; n < 1000; n++)
			acknowledge(&flow, 1);
		KUNIT_EXPECT_EQ(test, flow.cc.cwnd, ROVE_CWND_SLACK);
	}
}

static void delay_keeps_a_short_queue_near_the_target(struct kunit *test)
{
	struct flow flow;

	start(&flow, &rove_delay_ops, 100 * US, 10 * US);
	send_for(&flow, 100 * MS);
	KUNIT_EXPECT_LE(test, send_for(&flow, NSEC_PER_SEC), 3U * TARGET_NS / 2);
	KUNIT_EXPECT_GE(test, rtt_of(&flow), (u32)TARGET_NS / 2);
	KUNIT_EXPECT_EQ(test, flow.cc.gap_ns, 0U);
	KUNIT_EXPECT_FALSE(test, flow.cc.competes);
}

static void delay_fills_a_long_path_and_paces_it(struct kunit *test)
{
	const u32 bdp = 5000;
	struct flow flow;

	start(&flow, &rove_delay_ops, 50 * MS, 50 * MS / bdp);
	send_for(&flow, NSEC_PER_SEC);
	KUNIT_EXPECT_LE(test, send_for(&flow, 5 * NSEC_PER_SEC), 75U * MS);
	KUNIT_EXPECT_GE(test, flow.cc.cwnd, bdp * 9 / 10);
	KUNIT_EXPECT_LE(test, flow.cc.gap_ns, flow.packet_ns * 9 / 8);
	KUNIT_EXPECT_GE(test, flow.cc.gap_ns, flow.packet_ns * 2 / 3);
}

static void delay_ignores_a_rare_loss_with_no_queue(struct kunit *test)
{
	struct flow flow;
	u32 cwnd;

	start(&flow, &rove_delay_ops, 10 * MS, 0);
	send_for(&flow, 70 * MS);
	cwnd = flow.cc.cwnd;
	lose(&flow, ROVE_LOSS_SINGLE);
	KUNIT_EXPECT_EQ(test, flow.cc.cwnd, cwnd);
	lose(&flow, ROVE_LOSS_BURST);
	KUNIT_EXPECT_LT(test, flow.cc.cwnd, cwnd * 3 / 4);
}

static void delay_goes_below_one_packet_and_comes_back(struct kunit *test)
{
	struct flow flow;
	int i;

	start(&flow, &rove_delay_ops, 100 * US, 10 * US);
	for (i = 0; i < 40; i++) {
		acknowledge(&flow, 1);
		lose(&flow, ROVE_LOSS_SINGLE);
		lose(&flow, ROVE_LOSS_SINGLE);
	}
	KUNIT_EXPECT_EQ(test, flow.cc.cwnd, 1U);
	/* That is 1 Mb/s, with packets of 1 KiB. */
	KUNIT_EXPECT_GT(test, flow.cc.gap_ns, 8U * MS);

	send_for(&flow, 3 * NSEC_PER_SEC);
	KUNIT_EXPECT_GE(test, rtt_of(&flow), (u32)TARGET_NS / 2);
}

static void delay_takes_one_mark_in_a_round_trip(struct kunit *test)
{
	struct flow flow;
	int i;

	start(&flow, &rove_delay_ops, 200 * US, 0);
	for (i = 0; i < 3; i++)
		acknowledge(&flow, flow.cc.cwnd);
	for (i = 0; i < 50; i++, flow.env.now_ns += 4 * US)
		flow.cc.ops->on_mark(&flow.cc, &flow.env);
	KUNIT_EXPECT_EQ(test, flow.cc.cwnd, 60U);
	flow.cc.ops->on_mark(&flow.cc, &flow.env);
	KUNIT_EXPECT_EQ(test, flow.cc.cwnd, 45U);
}

static void delay_competes_only_while_a_rival_keeps_a_queue(struct kunit *test)
{
	struct flow flow;

	start(&flow, &rove_delay_ops, 100 * US, 100 * US);
	send_for(&flow, 500 * MS);
	flow.rival_ns = 10 * MS;
	send_for(&flow, 1500 * MS);
	KUNIT_EXPECT_TRUE(test, flow.cc.competes);
	KUNIT_EXPECT_GE(test, flow.cc.cwnd * flow.packet_ns, flow.rival_ns / 2);
	KUNIT_EXPECT_LE(test, flow.cc.cwnd * flow.packet_ns, flow.rival_ns * 4);

	flow.rival_ns = 0;
	flow.env.epoch += 2;
	send_for(&flow, 500 * MS);
	KUNIT_EXPECT_FALSE(test, flow.cc.competes);
	KUNIT_EXPECT_LE(test, send_for(&flow, 500 * MS), 2U * TARGET_NS);
}

static void delay_does_not_take_its_own_old_queue_for_a_rival(struct kunit *test)
{
	struct flow flow;

	start(&flow, &rove_delay_ops, 100 * US, 100 * US);
	send_for(&flow, 500 * MS);
	flow.rival_ns = 40 * MS;
	send_for(&flow, 4000 * MS);
	KUNIT_ASSERT_TRUE(test, flow.cc.competes);

	/* Behind so long a queue, it yields only in even epochs. */
	flow.rival_ns = 0;
	flow.env.epoch++;
	acknowledge(&flow, flow.cc.cwnd);
	KUNIT_EXPECT_TRUE(test, flow.cc.competes);
	flow.env.epoch++;
	acknowledge(&flow, flow.cc.cwnd);

	/* This stands for what it had queued before it yielded. */
	flow.rival_ns = 40 * MS;
	acknowledge(&flow, flow.cc.cwnd);
	KUNIT_EXPECT_FALSE(test, flow.cc.competes);
}

/* The flow has begun behind that queue, and so has never seen the path without it. */
static void delay_is_not_starved_by_a_short_queue_that_comes_and_goes(struct kunit *test)
{
	struct flow flow;
	int round;

	start(&flow, &rove_delay_ops, 0, 0);
	for (round = 0; round < 1000; round++) {
		flow.rival_ns = (round < 4 ? 2000 : round % 2 ? 3600 : 2600) * US;
		acknowledge(&flow, flow.cc.cwnd);
	}
	KUNIT_EXPECT_GT(test, flow.cc.cwnd, 10U);
}

static void delay_learns_that_the_route_has_become_longer(struct kunit *test)
{
	struct flow flow;

	start(&flow, &rove_delay_ops, 100 * US, 100 * US);
	send_for(&flow, 500 * MS);
	flow.base_ns = 20 * MS;
	for (; flow.env.epoch < 12; flow.env.epoch++)
		send_for(&flow, 2 * NSEC_PER_SEC);
	KUNIT_EXPECT_EQ(test, flow.cc.rtt.min_ns, flow.base_ns);
	KUNIT_EXPECT_FALSE(test, flow.cc.competes);
	KUNIT_EXPECT_GE(test, flow.cc.cwnd * flow.packet_ns, flow.base_ns * 9 / 10);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(loss_window_doubles_until_a_loss_and_then_creeps),
	KUNIT_CASE(loss_window_gives_up_only_what_queues),
	KUNIT_CASE(no_window_grows_while_it_is_not_used),
	KUNIT_CASE(delay_keeps_a_short_queue_near_the_target),
	KUNIT_CASE(delay_fills_a_long_path_and_paces_it),
	KUNIT_CASE(delay_ignores_a_rare_loss_with_no_queue),
	KUNIT_CASE(delay_goes_below_one_packet_and_comes_back),
	KUNIT_CASE(delay_takes_one_mark_in_a_round_trip),
	KUNIT_CASE(delay_competes_only_while_a_rival_keeps_a_queue),
	KUNIT_CASE(delay_does_not_take_its_own_old_queue_for_a_rival),
	KUNIT_CASE(delay_is_not_starved_by_a_short_queue_that_comes_and_goes),
	KUNIT_CASE(delay_learns_that_the_route_has_become_longer),
	{}
};

static struct kunit_suite window_suite = { .name = "rove_window", .test_cases = cases };

kunit_test_suite(window_suite);
