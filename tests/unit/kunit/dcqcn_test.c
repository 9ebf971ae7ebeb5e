// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The expected values come from the paper's equations in exact arithmetic. */
#include <kunit/test.h>

#include "cc/algorithms.h"
#include "cc/pacer.h"

#define US		NSEC_PER_USEC
#define MBPS		ROVE_BYTES_PER_MBIT
#define PERIOD		(55 * US)
#define TEN_MEGABYTES	10000000

/* Table 2, for 40 Gb/s. The paper gives no R_HAI. */
static const struct rove_dcqcn_params paper = {
	.alpha_kept = 1020, .alpha_period_us = 55, .first_alpha = 1024, .cut_shift = 11,
	.min_mbps = 1, .always_clamp = true, .stage_us = 55, .stage_64_bytes = TEN_MEGABYTES / 64,
	.fast_stages = 5, .additive_mbps = 40, .hyper_mbps = 200,
};

struct flow {
	struct rove_cc cc;
	const struct rove_dcqcn *rp;
	struct rove_cc_env env;
	struct rove_cc_settings settings;
};

static void start(struct flow *flow, const struct rove_dcqcn_params *params)
{
	*flow = (struct flow){
		.rp = rove_dcqcn_state(&flow->cc),
		.env = { .settings = &flow->settings, .now_ns = NSEC_PER_SEC, .port_mbps = 40000 },
		.settings.dcqcn = *params,
	};
}

/* Return: whether it has cut the rate. */
static bool cnp(struct flow *flow)
{
	rove_dcqcn_ops.on_mark(&flow->cc, &flow->env);
	return flow->rp->cut_ns == flow->env.now_ns;
}

static void pass(struct flow *flow, u64 ns)
{
	flow->env.now_ns += ns;
	rove_dcqcn_ops.on_send(&flow->cc, &flow->env, 0);
}

static void expect_rates(struct kunit *test, const struct flow *flow, u64 rate, u64 target)
{
	KUNIT_EXPECT_EQ(test, flow->cc.rate, rate);
	KUNIT_EXPECT_EQ(test, flow->rp->target, target);
}

static bool is_near(u64 value, u64 exact, u64 error)
{
	return value + error >= exact && value <= exact + error;
}

static void dcqcn_follows_the_paper_step_by_step(struct kunit *test)
{
	static const u64 stages[][2] = {
		{ 1875000000, 2500000000 }, { 2187500000, 2500000000 },
		{ 2343750000, 2500000000 }, { 2421875000, 2500000000 },
		{ 2463437500, 2505000000 }, { 2486718750, 2510000000 },
	};
	struct flow flow;
	size_t i;

	start(&flow, &paper);
	cnp(&flow);
	expect_rates(test, &flow, 2500000000, 5000000000);
	cnp(&flow);
	expect_rates(test, &flow, 1250000000, 2500000000);
	KUNIT_EXPECT_EQ(test, flow.rp->alpha, ROVE_ALPHA_ONE);

	for (i = 0; i < ARRAY_SIZE(stages); i++) {
		u64 before = flow.cc.rate;

		pass(&flow, PERIOD - 1);
		KUNIT_EXPECT_EQ(test, flow.cc.rate, before);
		pass(&flow, 1);
		expect_rates(test, &flow, stages[i][0], stages[i][1]);
	}
	/* (255/256)^6, and then the cut that this gives. */
	KUNIT_EXPECT_TRUE(test, is_near(flow.rp->alpha, 1024239, 6));
	cnp(&flow);
	KUNIT_EXPECT_TRUE(test, is_near(flow.cc.rate, 1272217506, 8000));
	KUNIT_EXPECT_EQ(test, flow.rp->target, 2486718750ULL);
	KUNIT_EXPECT_TRUE(test, is_near(flow.rp->alpha, 1024334, 7));
}

static void dcqcn_goes_hyper_only_when_both_counts_pass_f(struct kunit *test)
{
	struct flow flow;
	int i;

	start(&flow, &paper);
	cnp(&flow);
	cnp(&flow);
	pass(&flow, 7 * PERIOD);
	KUNIT_EXPECT_EQ(test, flow.rp->target, (20000 + 3 * 40) * MBPS);

	rove_dcqcn_ops.on_send(&flow.cc, &flow.env, TEN_MEGABYTES - 1);
	KUNIT_EXPECT_EQ(test, flow.rp->byte_stages, 0U);
	for (i = 0; i < 5; i++)
		rove_dcqcn_ops.on_send(&flow.cc, &flow.env, TEN_MEGABYTES);
	KUNIT_EXPECT_EQ(test, flow.rp->target, (20000 + 8 * 40) * MBPS);

	rove_dcqcn_ops.on_send(&flow.cc, &flow.env, 1);
	KUNIT_EXPECT_EQ(test, flow.rp->target, (20320 + 200) * MBPS);
	rove_dcqcn_ops.on_send(&flow.cc, &flow.env, TEN_MEGABYTES);
	KUNIT_EXPECT_EQ(test, flow.rp->target, (20520 + 2 * 200) * MBPS);
}

static void dcqcn_lifts_the_limit_at_the_top_rate(struct kunit *test)
{
	struct flow flow;

	start(&flow, &paper);
	flow.settings.dcqcn.max_mbps = 1000;
	cnp(&flow);
	expect_rates(test, &flow, 500 * MBPS, 1000 * MBPS);
	pass(&flow, 3600 * NSEC_PER_SEC);
	expect_rates(test, &flow, 0, 0);
}

/* A bare shift would stall above zero and deepen every later cut. */
static void dcqcn_alpha_decays_to_zero(struct kunit *test)
{
	struct flow flow;
	int i;

	start(&flow, &paper);
	flow.settings.dcqcn.stage_us = USEC_PER_SEC;
	cnp(&flow);
	for (i = 0; i < 4; i++)
		pass(&flow, 1000 * PERIOD);
	KUNIT_EXPECT_EQ(test, flow.rp->alpha, 0U);
	KUNIT_EXPECT_EQ(test, flow.cc.rate, 20000 * MBPS);
}

static void dcqcn_keeps_to_its_floors(struct kunit *test)
{
	struct flow flow;

	start(&flow, &paper);
	flow.settings.dcqcn.first_mbps = 100;
	flow.settings.dcqcn.cut_shift = 10;
	flow.settings.dcqcn.min_percent_left = 80;
	flow.settings.dcqcn.min_mbps = 70;
	cnp(&flow);
	expect_rates(test, &flow, 80 * MBPS, 100 * MBPS);
	cnp(&flow);
	expect_rates(test, &flow, 70 * MBPS, 80 * MBPS);
}

static void dcqcn_may_keep_its_target_through_a_run_of_cuts(struct kunit *test)
{
	struct flow flow;

	start(&flow, &paper);
	flow.settings.dcqcn.always_clamp = false;
	flow.settings.dcqcn.clamp_after_timer = true;
	flow.settings.dcqcn.cut_period_us = 4;
	KUNIT_EXPECT_TRUE(test, cnp(&flow));
	pass(&flow, 4 * US - 1);
	KUNIT_EXPECT_FALSE(test, cnp(&flow));
	pass(&flow, 1);
	KUNIT_EXPECT_TRUE(test, cnp(&flow));
	expect_rates(test, &flow, 10000 * MBPS, 40000 * MBPS);

	pass(&flow, PERIOD);
	cnp(&flow);
	KUNIT_EXPECT_EQ(test, flow.rp->target, 25000 * MBPS);
}

static void dcqcn_defaults_scale_to_the_rate_achieved(struct kunit *test)
{
	struct flow flow;

	start(&flow, &rove_dcqcn_defaults);
	flow.env.sent_rate = 16 * MBPS;
	cnp(&flow);
	expect_rates(test, &flow, 21 * MBPS, 24 * MBPS);

	start(&flow, &rove_dcqcn_defaults);
	flow.settings.dcqcn.first_mbps = 40;
	cnp(&flow);
	KUNIT_EXPECT_EQ(test, flow.rp->period_ns, 100U * PERIOD);

	start(&flow, &rove_dcqcn_defaults);
	flow.env.min_rtt_ns = 30 * NSEC_PER_MSEC;
	flow.env.sent_rate = 16 * MBPS;
	cnp(&flow);
	KUNIT_EXPECT_EQ(test, flow.rp->period_ns, flow.env.min_rtt_ns);
}

static void dcqcn_is_not_held_to_a_speed_that_the_netdev_only_reports(struct kunit *test)
{
	struct flow flow;

	start(&flow, &rove_dcqcn_defaults);
	flow.env.port_mbps = 10000;
	flow.env.sent_rate = 16000 * MBPS;
	cnp(&flow);
	expect_rates(test, &flow, 21000 * MBPS, 24000 * MBPS);
}

/* Return: the rate after 20 ms of CNPs, which come @every_ns. */
static u64 rate_under_cnps(u64 every_ns)
{
	struct flow flow;
	u64 ns;

	start(&flow, &rove_dcqcn_defaults);
	flow.settings.dcqcn.first_mbps = 200;
	for (ns = 0; ns < 20 * NSEC_PER_MSEC; ns += every_ns) {
		cnp(&flow);
		pass(&flow, every_ns);
	}
	return flow.cc.rate;
}

/* Adapters send one every 4 us, and the paper's one every 50. */
static void dcqcn_is_slowed_alike_by_a_peer_that_sends_more_cnps(struct kunit *test)
{
	u64 rate = rate_under_cnps(50 * US);

	KUNIT_EXPECT_LT(test, rate, 150 * MBPS);
	KUNIT_EXPECT_TRUE(test, is_near(rate_under_cnps(4 * US), rate, rate / 10));
}

static void dcqcn_floor_is_divided_among_a_crowd(struct kunit *test)
{
	struct flow flow;
	int i;

	start(&flow, &paper);
	flow.env.flows = 50;
	for (i = 0; i < 30; i++)
		cnp(&flow);
	KUNIT_EXPECT_EQ(test, flow.cc.rate, MBPS / 50);
}

static void notifier_sends_one_cnp_an_interval(struct kunit *test)
{
	struct rove_cnp_limiter np = { .marked = true };

	KUNIT_EXPECT_TRUE(test, rove_cnp_limiter_take(&np, 1000, 50));
	np.marked = true;
	KUNIT_EXPECT_FALSE(test, rove_cnp_limiter_take(&np, 1049, 50));
	KUNIT_EXPECT_TRUE(test, rove_cnp_limiter_take(&np, 1050, 50));
	KUNIT_EXPECT_FALSE(test, rove_cnp_limiter_take(&np, 2000, 50));
}

static void pacer_forgives_a_late_timer_but_not_idleness(struct kunit *test)
{
	const struct rove_cc cc = { .rate = NSEC_PER_SEC, .slack_ns = 50 * US };

	KUNIT_EXPECT_EQ(test, rove_pacer_quota(&cc, 1000), 20U);
	KUNIT_EXPECT_EQ(test, rove_pacer_next(100000, 140000, 700, &cc), 100700ULL);
	KUNIT_EXPECT_EQ(test, rove_pacer_next(100000, 900000, 700, &cc), 850700ULL);
}

static void meter_tells_the_recent_rate_of_a_busy_flow(struct kunit *test)
{
	struct rove_rate_meter meter = {};
	u64 now_ns = NSEC_PER_SEC;
	int i;

	rove_rate_meter_add(&meter, now_ns, 1000);
	KUNIT_EXPECT_EQ(test, rove_rate_meter_rate(&meter, now_ns + 1), 0ULL);
	for (i = 0; i < 40; i++, now_ns += NSEC_PER_MSEC)
		rove_rate_meter_add(&meter, now_ns, i < 20 ? 90000 : 2000);
	KUNIT_EXPECT_TRUE(test, is_near(rove_rate_meter_rate(&meter, now_ns), 2000000, 1));
	KUNIT_EXPECT_EQ(test, rove_rate_meter_rate(&meter, now_ns + NSEC_PER_SEC), 0ULL);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(dcqcn_follows_the_paper_step_by_step),
	KUNIT_CASE(dcqcn_goes_hyper_only_when_both_counts_pass_f),
	KUNIT_CASE(dcqcn_lifts_the_limit_at_the_top_rate),
	KUNIT_CASE(dcqcn_alpha_decays_to_zero),
	KUNIT_CASE(dcqcn_keeps_to_its_floors),
	KUNIT_CASE(dcqcn_may_keep_its_target_through_a_run_of_cuts),
	KUNIT_CASE(dcqcn_defaults_scale_to_the_rate_achieved),
	KUNIT_CASE(dcqcn_is_not_held_to_a_speed_that_the_netdev_only_reports),
	KUNIT_CASE(dcqcn_is_slowed_alike_by_a_peer_that_sends_more_cnps),
	KUNIT_CASE(dcqcn_floor_is_divided_among_a_crowd),
	KUNIT_CASE(notifier_sends_one_cnp_an_interval),
	KUNIT_CASE(pacer_forgives_a_late_timer_but_not_idleness),
	KUNIT_CASE(meter_tells_the_recent_rate_of_a_busy_flow),
	{}
};

static struct kunit_suite dcqcn_suite = { .name = "rove_dcqcn", .test_cases = cases };

kunit_test_suite(dcqcn_suite);
