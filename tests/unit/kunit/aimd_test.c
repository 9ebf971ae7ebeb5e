// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The default congestion control, on a path whose queue is whatever exceeds its capacity. */
#include <kunit/test.h>
#include <linux/sizes.h>

#include "cc/algorithms.h"

#define US	NSEC_PER_USEC
#define MS	NSEC_PER_MSEC
#define MTU	1024

struct flow {
	struct rove_cc cc;
	struct rove_cc_env env;
	struct rove_cc_settings settings;
	u32 base_ns;
	u32 packet_ns;		/* at the bottleneck */
	u32 acks;		/* in a round trip; one is a host that stalls for all of it */
};

static void start(struct flow *flow, u32 base_ns, u32 packet_ns)
{
	*flow = (struct flow){
		.env = { .settings = &flow->settings, .now_ns = NSEC_PER_SEC, .mtu = MTU,
			 .ack_timeout = 14 },
		.cc.rtt = { base_ns, base_ns, base_ns },
		.base_ns = base_ns,
		.packet_ns = packet_ns,
		.acks = 8,
	};
	rove_cc_settings_init(&flow->settings);
	rove_cc_start(&flow->cc, &rove_aimd_ops);
}

static u32 rtt_of(const struct flow *flow)
{
	return max(flow->base_ns, flow->cc.cwnd * flow->packet_ns);
}

/* So many @packets are in flight, and are acknowledged in one round trip. */
static void round_trip(struct flow *flow, u32 packets)
{
	struct rove_ack ack = { .rtt_ns = rtt_of(flow) };
	u32 i, acks = min(flow->acks, packets);

	flow->env.in_flight = packets;
	for (i = 0; i < acks; i++) {
		flow->env.now_ns += ack.rtt_ns / acks;
		rove_rtt_add(&flow->cc.rtt, &ack);
		flow->cc.ops->on_ack(&flow->cc, &flow->env, (packets + i) / acks);
	}
}

/* Keeps the window full. Return: its size after that. */
static u32 send(struct flow *flow, u32 rounds)
{
	while (rounds--)
		round_trip(flow, flow->cc.cwnd);
	return flow->cc.cwnd;
}

static u32 lose(struct flow *flow, enum rove_loss loss)
{
	flow->cc.ops->on_loss(&flow->cc, &flow->env, loss);
	return flow->cc.cwnd;
}

static u32 mark(struct flow *flow, u32 marks)
{
	while (marks--)
		flow->cc.ops->on_mark(&flow->cc, &flow->env);
	return flow->cc.cwnd;
}

static void slow_start_doubles_on_an_empty_path_and_is_not_paced(struct kunit *test)
{
	struct flow flow;

	start(&flow, 10 * MS, 0);
	KUNIT_EXPECT_EQ(test, send(&flow, 6), 640U);
	KUNIT_EXPECT_EQ(test, flow.cc.rate, 0ULL);
}

static void slow_start_does_not_fill_a_deep_queue(struct kunit *test)
{
	struct flow flow;

	start(&flow, 20 * US, 1 * US);
	KUNIT_EXPECT_GT(test, send(&flow, 100), (u32)SZ_512K / MTU);
	KUNIT_EXPECT_LT(test, send(&flow, 100), (u32)SZ_1M / MTU);
}

static void slow_start_goes_on_through_a_hosts_stalls(struct kunit *test)
{
	struct flow flow;

	start(&flow, 20 * US, 0);
	flow.base_ns = 2 * MS;
	flow.acks = 1;
	KUNIT_EXPECT_GT(test, send(&flow, 200), (u32)SZ_4M / MTU);
	KUNIT_EXPECT_EQ(test, flow.cc.cuts, 0U);
}

static void a_window_that_is_not_used_does_not_grow(struct kunit *test)
{
	struct flow flow;
	int i;

	start(&flow, 50 * US, 0);
	for (i = 0; i < 1000; i++)
		round_trip(&flow, 1);
	KUNIT_EXPECT_EQ(test, flow.cc.cwnd, ROVE_CWND_INITIAL);
}

static void a_loss_behind_a_queue_costs_a_third_once(struct kunit *test)
{
	struct flow flow;

	start(&flow, 20 * US, 0);
	KUNIT_ASSERT_EQ(test, send(&flow, 5), 320U);
	flow.base_ns = 300 * US;
	round_trip(&flow, 1);
	KUNIT_EXPECT_EQ(test, lose(&flow, ROVE_LOSS_SINGLE), 213U);
	KUNIT_EXPECT_EQ(test, lose(&flow, ROVE_LOSS_OLD), 213U);
	KUNIT_EXPECT_NE(test, flow.cc.rate, 0ULL);
	KUNIT_EXPECT_EQ(test, send(&flow, 20), 223U);
	KUNIT_EXPECT_EQ(test, flow.cc.rate, 0ULL);
}

static void a_spurious_loss_is_undone_unless_a_mark_has_followed(struct kunit *test)
{
	struct flow flow;

	start(&flow, 20 * US, 0);
	KUNIT_EXPECT_EQ(test, lose(&flow, ROVE_LOSS_BURST), 6U);
	KUNIT_EXPECT_EQ(test, lose(&flow, ROVE_LOSS_SPURIOUS), 10U);
	KUNIT_EXPECT_EQ(test, flow.cc.rate, 0ULL);
	KUNIT_EXPECT_EQ(test, send(&flow, 3), 80U);

	KUNIT_EXPECT_EQ(test, lose(&flow, ROVE_LOSS_BURST), 53U);
	mark(&flow, 1);
	KUNIT_EXPECT_EQ(test, lose(&flow, ROVE_LOSS_SPURIOUS), 52U);
}

static void only_a_rare_loss_on_an_empty_path_is_a_bit_error(struct kunit *test)
{
	struct flow flow;
	int i;

	start(&flow, 10 * MS, 0);
	send(&flow, 6);
	KUNIT_EXPECT_EQ(test, lose(&flow, ROVE_LOSS_SINGLE), 640U);
	for (i = 0; i < 20; i++)
		lose(&flow, ROVE_LOSS_OLD);
	KUNIT_EXPECT_EQ(test, lose(&flow, ROVE_LOSS_SINGLE), 427U);
}

static void a_long_path_is_soon_full_again_after_a_cut(struct kunit *test)
{
	const u32 bdp = 5000;
	struct flow flow;

	start(&flow, 50 * MS, 50 * MS / bdp);
	send(&flow, 9);
	KUNIT_EXPECT_LT(test, lose(&flow, ROVE_LOSS_BURST), bdp * 3 / 4);
	KUNIT_EXPECT_GE(test, send(&flow, 20), bdp);
	KUNIT_EXPECT_LT(test, send(&flow, 100), 2 * bdp);
}

static void a_crowded_window_falls_below_one_packet_and_comes_back(struct kunit *test)
{
	struct flow flow;
	int i;

	start(&flow, 1 * MS, 0);
	for (i = 0; i < 40; i++)
		lose(&flow, ROVE_LOSS_SINGLE);
	KUNIT_EXPECT_EQ(test, flow.cc.cwnd, 1U);
	KUNIT_EXPECT_EQ(test, flow.cc.rate, MTU * 1000ULL / 64);
	KUNIT_EXPECT_GE(test, send(&flow, 150), ROVE_CWND_INITIAL);
}

static void each_mark_costs_a_little_and_a_round_of_them_half(struct kunit *test)
{
	struct flow flow;

	start(&flow, 200 * US, 0);
	send(&flow, 4);
	KUNIT_EXPECT_EQ(test, mark(&flow, 1), 107U);
	KUNIT_EXPECT_EQ(test, mark(&flow, 10), 90U);
	KUNIT_EXPECT_EQ(test, mark(&flow, 1000), 79U);
	KUNIT_EXPECT_EQ(test, flow.cc.rate, 0ULL);
}

static void beside_dcqcn_a_mark_cuts_nothing(struct kunit *test)
{
	struct flow flow;

	start(&flow, 200 * US, 0);
	rove_cc_start(&flow.cc, &rove_aimd_beside_dcqcn_ops);
	send(&flow, 3);
	KUNIT_EXPECT_EQ(test, mark(&flow, 100), 80U);
	KUNIT_EXPECT_EQ(test, send(&flow, 1), 80U);
	KUNIT_EXPECT_EQ(test, lose(&flow, ROVE_LOSS_BURST), 53U);
}

/* Return: the longest round trip on a port of 1 Mb/s that never drops. */
static u32 longest_queue_ns(u8 ack_timeout, u32 target_us)
{
	struct flow flow;
	u32 i, longest_ns = 0;

	start(&flow, 100 * US, 8 * MS);
	flow.env.ack_timeout = ack_timeout;
	flow.settings.delay_target_us = target_us;
	for (i = 0; i < 1000; i++) {
		send(&flow, 1);
		longest_ns = i < 20 ? 0 : max(longest_ns, rtt_of(&flow));
	}
	return longest_ns;
}

static void a_queue_stays_near_the_ack_timeout_or_the_target(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, longest_queue_ns(14, ROVE_AUTO), 72U * MS);
	KUNIT_EXPECT_EQ(test, longest_queue_ns(20, ROVE_AUTO), 72U * MS);
	KUNIT_EXPECT_EQ(test, longest_queue_ns(13, ROVE_AUTO), 40U * MS);
	KUNIT_EXPECT_EQ(test, longest_queue_ns(14, 20000), 24U * MS);
}

static void a_much_longer_route_is_not_taken_for_a_queue_for_ever(struct kunit *test)
{
	struct flow flow;

	start(&flow, 100 * US, 100 * US);
	send(&flow, 20);
	flow.base_ns = 200 * MS;
	KUNIT_EXPECT_GE(test, send(&flow, 100), 2000U);
	KUNIT_EXPECT_EQ(test, flow.cc.rtt.min_ns, flow.base_ns);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(slow_start_doubles_on_an_empty_path_and_is_not_paced),
	KUNIT_CASE(slow_start_does_not_fill_a_deep_queue),
	KUNIT_CASE(slow_start_goes_on_through_a_hosts_stalls),
	KUNIT_CASE(a_window_that_is_not_used_does_not_grow),
	KUNIT_CASE(a_loss_behind_a_queue_costs_a_third_once),
	KUNIT_CASE(a_spurious_loss_is_undone_unless_a_mark_has_followed),
	KUNIT_CASE(only_a_rare_loss_on_an_empty_path_is_a_bit_error),
	KUNIT_CASE(a_long_path_is_soon_full_again_after_a_cut),
	KUNIT_CASE(a_crowded_window_falls_below_one_packet_and_comes_back),
	KUNIT_CASE(each_mark_costs_a_little_and_a_round_of_them_half),
	KUNIT_CASE(beside_dcqcn_a_mark_cuts_nothing),
	KUNIT_CASE(a_queue_stays_near_the_ack_timeout_or_the_target),
	KUNIT_CASE(a_much_longer_route_is_not_taken_for_a_queue_for_ever),
	{}
};

static struct kunit_suite aimd_suite = { .name = "rove_aimd", .test_cases = cases };

kunit_test_suite(aimd_suite);
