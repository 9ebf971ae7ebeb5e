// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A CNP saves the rate as the target, and cuts it:
 *
 *	rate  = rate * (1 - alpha / 2)
 *	alpha = alpha * (1 - g) + g
 *
 * Each period without one, alpha = alpha * (1 - g). Each stage, which a timer
 * or a count of bytes ends, halves the way to the target. After F stages the
 * target rises as well: by R_AI (additive increase) or, once both kinds of
 * stage are past F, by a growing multiple of R_HAI (hyper increase).
 *
 *	no limit --CNP--> fast recovery --> additive increase --> hyper increase
 *
 * A CNP in any of them cuts the rate, and leads back to fast recovery. A flow
 * whose rate reaches the port's speed has no limit again.
 *
 * There are no timers: periods that have passed are made up for on the next call.
 */
#include <linux/log2.h>
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/sizes.h>
#include <linux/time64.h>

#include "cc/algorithms.h"

/* The automatic period is the paper's at this rate, and twice that at a quarter of it. */
#define PAPER_PERIOD_NS		55000
#define PAPER_PERIOD_RATE	(400000 * ROVE_BYTES_PER_MBIT)
/* The other automatic settings, in such periods. */
#define ALPHA_PERIODS		3
#define BYTE_STAGE_PERIODS	6
/* The automatic steps are these shares of the target; the additive one at this target. */
#define HYPER_SHARE		6
#define ADDITIVE_SHARE		16
#define ADDITIVE_SHARE_RATE	(25 * ROVE_BYTES_PER_MBIT)
#define MAX_BURST		SZ_16K
/* Bounds the work of one call. Periods beyond it are caught up with on the next. */
#define MAX_CATCH_UP		1024

/* sysfs may change a setting at any moment. */
#define SETTING(env, name)	READ_ONCE((env)->settings->dcqcn.name)

static_assert(sizeof(struct rove_dcqcn) <= sizeof_field(struct rove_cc, priv));

const struct rove_dcqcn_params rove_dcqcn_defaults = {
	.alpha_kept		= 992,
	.alpha_period_us	= ROVE_AUTO,
	.first_alpha		= 256,
	.first_mbps		= ROVE_AUTO,
	.cut_shift		= 11,
	.min_percent_left	= 50,
	.min_mbps		= 1,
	.max_mbps		= 0,
	.cut_period_us		= ROVE_AUTO,
	.always_clamp		= true,
	.clamp_after_timer	= true,
	.stage_us		= ROVE_AUTO,
	.stage_64_bytes		= ROVE_AUTO,
	.fast_stages		= 1,
	.additive_mbps		= ROVE_AUTO,
	.hyper_mbps		= ROVE_AUTO,
};

static u64 dcqcn_top_rate(const struct rove_dcqcn *rp, const struct rove_cc_env *env)
{
	u32 mbps = SETTING(env, max_mbps) ?: max(env->port_mbps, rp->seen_mbps);

	return clamp(mbps, 1U, ROVE_MAX_MBPS) * ROVE_BYTES_PER_MBIT;
}

static u64 dcqcn_duration_ns(u32 setting_us, u64 auto_ns)
{
	return setting_us == ROVE_AUTO ? auto_ns : (u64)setting_us * NSEC_PER_USEC;
}

/*
 * The automatic R_AI grows as the target to the power of 3/4. So at any link speed,
 * a slow flow gains a larger share of its rate than a fast one, and they converge.
 */
static u64 dcqcn_additive_step(const struct rove_dcqcn *rp, u32 setting_mbps)
{
	u64 mean;

	if (setting_mbps != ROVE_AUTO)
		return setting_mbps * ROVE_BYTES_PER_MBIT;
	mean = int_sqrt64(rp->target * ADDITIVE_SHARE_RATE);
	return div_u64((u64)int_sqrt64(rp->target) * int_sqrt64(mean), ADDITIVE_SHARE);
}

static u64 dcqcn_hyper_step(const struct rove_dcqcn *rp, u32 setting_mbps)
{
	return setting_mbps == ROVE_AUTO ? div_u64(rp->target, HYPER_SHARE) :
					   setting_mbps * ROVE_BYTES_PER_MBIT;
}

static u64 dcqcn_stage_bytes(const struct rove_dcqcn *rp, u32 setting)
{
	if (setting != ROVE_AUTO)
		return setting * 64ULL;
	return div_u64(rp->target * (rp->period_ns / NSEC_PER_USEC),
		       USEC_PER_SEC / BYTE_STAGE_PERIODS);
}

/* Rounding down lets alpha reach zero. */
static u32 dcqcn_decay(u32 alpha, u32 kept)
{
	return alpha * kept / ROVE_ALPHA_SETTING_ONE;
}

static void dcqcn_increase(struct rove_dcqcn *rp, const struct rove_cc_env *env)
{
	bool counts_bytes = SETTING(env, stage_64_bytes);
	u32 fast_stages = SETTING(env, fast_stages);
	u32 most = max(rp->timer_stages, rp->byte_stages);
	u32 least = counts_bytes ? min(rp->timer_stages, rp->byte_stages) : most;
	u64 top = dcqcn_top_rate(rp, env);

	if (least > fast_stages)
		rp->target += min_t(u32, least - fast_stages, U16_MAX) *
			      dcqcn_hyper_step(rp, SETTING(env, hyper_mbps));
	else if (most >= fast_stages)
		rp->target += dcqcn_additive_step(rp, SETTING(env, additive_mbps));
	rp->target = min(rp->target, top);

	rp->rate = (rp->rate + rp->target + 1) / 2;
	if (rp->rate >= top)
		*rp = (struct rove_dcqcn){};
}

/* Brings a flow that has a limit up to the present, which may lift the limit. */
static void dcqcn_advance(struct rove_dcqcn *rp, const struct rove_cc_env *env)
{
	u64 alpha_period = dcqcn_duration_ns(SETTING(env, alpha_period_us),
					     (u64)rp->period_ns * ALPHA_PERIODS);
	u64 stage_period = dcqcn_duration_ns(SETTING(env, stage_us), rp->period_ns);
	u32 kept = SETTING(env, alpha_kept);
	int i;

	for (i = 0; i < MAX_CATCH_UP && env->now_ns >= rp->alpha_ns + alpha_period; i++) {
		rp->alpha = dcqcn_decay(rp->alpha, kept);
		rp->alpha_ns = rp->alpha ? rp->alpha_ns + alpha_period : env->now_ns;
	}
	for (i = 0; i < MAX_CATCH_UP && rp->rate && env->now_ns >= rp->stage_ns + stage_period;
	     i++) {
		rp->stage_ns += stage_period;
		rp->timer_stages++;
		dcqcn_increase(rp, env);
	}
}

static void dcqcn_count_bytes(struct rove_dcqcn *rp, const struct rove_cc_env *env, u32 bytes)
{
	u64 stage = dcqcn_stage_bytes(rp, SETTING(env, stage_64_bytes));
	int i;

	if (!stage)
		return;
	rp->bytes += bytes;
	for (i = 0; i < MAX_CATCH_UP && rp->rate && rp->bytes >= stage; i++) {
		rp->bytes -= stage;
		rp->byte_stages++;
		dcqcn_increase(rp, env);
	}
}

static void dcqcn_start_limit(struct rove_dcqcn *rp, const struct rove_cc_env *env)
{
	u32 mbps = SETTING(env, first_mbps);

	/* A virtual netdev may carry far more than the speed that it reports. */
	if (env->sent_rate > env->port_mbps * ROVE_BYTES_PER_MBIT)
		rp->seen_mbps = div_u64(env->sent_rate + env->sent_rate / 2, ROVE_BYTES_PER_MBIT);
	rp->rate = dcqcn_top_rate(rp, env);
	if (mbps && mbps != ROVE_AUTO)
		rp->rate = min(rp->rate, mbps * ROVE_BYTES_PER_MBIT);
	rp->target = rp->rate;
	rp->alpha = SETTING(env, first_alpha) * ROVE_ALPHA_SETTING_UNIT;
}

static bool dcqcn_cut_lowers_target(const struct rove_dcqcn *rp, const struct rove_cc_env *env)
{
	return SETTING(env, always_clamp) || rp->byte_stages ||
	       (rp->timer_stages && SETTING(env, clamp_after_timer));
}

static void dcqcn_cut(struct rove_dcqcn *rp, const struct rove_cc_env *env)
{
	u64 achieved = env->sent_rate;
	u32 shift = SETTING(env, cut_shift) + ilog2(ROVE_ALPHA_SETTING_UNIT);
	u64 floor = div_u64(SETTING(env, min_mbps) * ROVE_BYTES_PER_MBIT,
			    env->flows ?: 1);

	/*
	 * A host seldom sends at its port's speed. Cutting a limit that the flow does
	 * not reach would not slow it, so start from 1.5 times its measured rate.
	 */
	if (achieved && SETTING(env, first_mbps) == ROVE_AUTO &&
	    rp->rate > achieved + achieved / 2) {
		rp->rate = achieved + achieved / 2;
		rp->target = rp->rate;
	}
	if (dcqcn_cut_lowers_target(rp, env))
		rp->target = rp->rate;

	floor = max(floor, div_u64(rp->rate * SETTING(env, min_percent_left), 100));
	rp->rate = max(rp->rate - (rp->rate * rp->alpha >> shift), floor);
	rp->target = max(rp->target, rp->rate);
}

static void dcqcn_restart_periods(struct rove_dcqcn *rp, const struct rove_cc_env *env)
{
	u64 squared = div64_u64(PAPER_PERIOD_RATE << 16, rp->target);

	rp->period_ns = max_t(u64, (u64)PAPER_PERIOD_NS * int_sqrt64(squared) >> 8,
			      env->min_rtt_ns);
	rp->timer_stages = 0;
	rp->byte_stages = 0;
	rp->bytes = 0;
	rp->cut_ns = env->now_ns;
	rp->stage_ns = env->now_ns;
	rp->alpha_ns = env->now_ns;
}

/*
 * A train carries at most a quarter of a period's worth, so that the rate can change in time. A few
 * long trains that meet in a switch would be marked on a port that is far from full.
 */
static void dcqcn_set_rate(struct rove_cc *cc, const struct rove_dcqcn *rp)
{
	cc->rate = rp->rate;
	cc->slack_ns = rp->period_ns / 4;
	cc->burst = min_t(u64, rove_bytes_in(rp->rate, cc->slack_ns), MAX_BURST);
}

/* All CNPs of one period count as one, so it does not matter how often the peer sends them. */
static void dcqcn_on_mark(struct rove_cc *cc, const struct rove_cc_env *env)
{
	struct rove_dcqcn *rp = (struct rove_dcqcn *)cc->priv;
	u64 pause_ns = dcqcn_duration_ns(SETTING(env, cut_period_us), rp->period_ns);
	u32 kept = SETTING(env, alpha_kept);

	if (rp->rate)
		dcqcn_advance(rp, env);
	if (!rp->rate || env->now_ns >= rp->cut_ns + pause_ns) {
		if (!rp->rate)
			dcqcn_start_limit(rp, env);
		dcqcn_cut(rp, env);
		dcqcn_restart_periods(rp, env);
		rp->alpha = dcqcn_decay(rp->alpha, kept) +
			    ROVE_ALPHA_ONE - dcqcn_decay(ROVE_ALPHA_ONE, kept);
	}
	dcqcn_set_rate(cc, rp);
}

static void dcqcn_on_send(struct rove_cc *cc, const struct rove_cc_env *env, u32 bytes)
{
	struct rove_dcqcn *rp = (struct rove_dcqcn *)cc->priv;

	if (bytes)
		dcqcn_count_bytes(rp, env, bytes);
	else
		dcqcn_advance(rp, env);
	dcqcn_set_rate(cc, rp);
}

const struct rove_cc_ops rove_dcqcn_ops = {
	.on_mark	= dcqcn_on_mark,
	.on_send	= dcqcn_on_send,
};
