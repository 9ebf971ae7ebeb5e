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
 * There are no timers: periods that have passed are made up for on the next call.
 */
#include <linux/log2.h>
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/time64.h>

#include "proto/dcqcn.h"

/* The automatic period is the paper's at this rate, and twice that at a quarter of it. */
#define PAPER_PERIOD_NS		55000
#define PAPER_PERIOD_RATE	(400000 * ROVE_BYTES_A_MEGABIT)
/* The other automatic settings, in such periods. */
#define ALPHA_PERIODS		3
#define BYTE_STAGE_PERIODS	6
/* The automatic steps are these shares of the target; the additive one at this target. */
#define HYPER_SHARE		6
#define ADDITIVE_SHARE		16
#define ADDITIVE_SHARE_RATE	(25 * ROVE_BYTES_A_MEGABIT)
/* Bounds the work of one call. Periods beyond it are caught up with on the next. */
#define MAX_CATCH_UP		1024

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

static u64 top_rate(const struct rove_dcqcn_env *env)
{
	return clamp(READ_ONCE(env->params->max_mbps) ?: env->port_mbps, 1U, ROVE_MAX_MBPS) *
	       ROVE_BYTES_A_MEGABIT;
}

static u64 duration_ns(u32 setting_us, u64 auto_ns)
{
	return setting_us == ROVE_AUTO ? auto_ns : (u64)setting_us * NSEC_PER_USEC;
}

/* As the target to the power of 3/4: a slow flow gains on a fast one, at any speed. */
static u64 additive_step(const struct rove_dcqcn *cc, u32 setting_mbps)
{
	u64 mean;

	if (setting_mbps != ROVE_AUTO)
		return setting_mbps * ROVE_BYTES_A_MEGABIT;
	mean = int_sqrt64(cc->target * ADDITIVE_SHARE_RATE);
	return div_u64((u64)int_sqrt64(cc->target) * int_sqrt64(mean), ADDITIVE_SHARE);
}

static u64 hyper_step(const struct rove_dcqcn *cc, u32 setting_mbps)
{
	return setting_mbps == ROVE_AUTO ? div_u64(cc->target, HYPER_SHARE) :
					   setting_mbps * ROVE_BYTES_A_MEGABIT;
}

static u64 stage_bytes(const struct rove_dcqcn *cc, u32 setting)
{
	if (setting != ROVE_AUTO)
		return setting * 64ULL;
	return div_u64(cc->target * (cc->period_ns / NSEC_PER_USEC),
		       USEC_PER_SEC / BYTE_STAGE_PERIODS);
}

/* Rounding down lets alpha reach zero. */
static u32 decayed(u32 alpha, u32 kept)
{
	return alpha * kept / ROVE_ALPHA_SETTING_ONE;
}

static void increase(struct rove_dcqcn *cc, const struct rove_dcqcn_env *env)
{
	bool counts_bytes = READ_ONCE(env->params->stage_64_bytes);
	u32 fast_stages = READ_ONCE(env->params->fast_stages);
	u32 most = max(cc->timer_stages, cc->byte_stages);
	u32 least = counts_bytes ? min(cc->timer_stages, cc->byte_stages) : most;
	u64 top = top_rate(env);

	if (least > fast_stages)
		cc->target += min_t(u32, least - fast_stages, U16_MAX) *
			      hyper_step(cc, READ_ONCE(env->params->hyper_mbps));
	else if (most >= fast_stages)
		cc->target += additive_step(cc, READ_ONCE(env->params->additive_mbps));
	cc->target = min(cc->target, top);

	cc->rate = (cc->rate + cc->target + 1) / 2;
	if (cc->rate >= top)
		*cc = (struct rove_dcqcn){};
}

/* Brings a flow that has a limit up to the present, which may lift the limit. */
void rove_dcqcn_advance(struct rove_dcqcn *cc, const struct rove_dcqcn_env *env)
{
	u64 alpha_period = duration_ns(READ_ONCE(env->params->alpha_period_us),
				       (u64)cc->period_ns * ALPHA_PERIODS);
	u64 stage_period = duration_ns(READ_ONCE(env->params->stage_us), cc->period_ns);
	u32 kept = READ_ONCE(env->params->alpha_kept);
	int i;

	for (i = 0; i < MAX_CATCH_UP && env->now_ns >= cc->alpha_ns + alpha_period; i++) {
		cc->alpha = decayed(cc->alpha, kept);
		cc->alpha_ns = cc->alpha ? cc->alpha_ns + alpha_period : env->now_ns;
	}
	for (i = 0; i < MAX_CATCH_UP && cc->rate && env->now_ns >= cc->stage_ns + stage_period;
	     i++) {
		cc->stage_ns += stage_period;
		cc->timer_stages++;
		increase(cc, env);
	}
}

void rove_dcqcn_on_sent(struct rove_dcqcn *cc, const struct rove_dcqcn_env *env, u32 bytes)
{
	u64 stage = stage_bytes(cc, READ_ONCE(env->params->stage_64_bytes));
	int i;

	if (!stage)
		return;
	cc->bytes += bytes;
	for (i = 0; i < MAX_CATCH_UP && cc->rate && cc->bytes >= stage; i++) {
		cc->bytes -= stage;
		cc->byte_stages++;
		increase(cc, env);
	}
}

static void start_limit(struct rove_dcqcn *cc, const struct rove_dcqcn_env *env)
{
	u32 mbps = READ_ONCE(env->params->first_mbps);

	cc->rate = top_rate(env);
	if (mbps && mbps != ROVE_AUTO)
		cc->rate = min(cc->rate, mbps * ROVE_BYTES_A_MEGABIT);
	cc->target = cc->rate;
	cc->alpha = READ_ONCE(env->params->first_alpha) * ROVE_ALPHA_SETTING_UNIT;
}

static bool cut_lowers_target(const struct rove_dcqcn *cc, const struct rove_dcqcn_env *env)
{
	return READ_ONCE(env->params->always_clamp) || cc->byte_stages ||
	       (cc->timer_stages && READ_ONCE(env->params->clamp_after_timer));
}

static void cut(struct rove_dcqcn *cc, const struct rove_dcqcn_env *env, u64 achieved)
{
	u32 shift = READ_ONCE(env->params->cut_shift) + ilog2(ROVE_ALPHA_SETTING_UNIT);
	u64 floor = READ_ONCE(env->params->min_mbps) * ROVE_BYTES_A_MEGABIT;

	/* A host seldom sends at its port's speed, and cutting unused rate relieves nothing. */
	if (achieved && READ_ONCE(env->params->first_mbps) == ROVE_AUTO &&
	    cc->rate > achieved + achieved / 2) {
		cc->rate = achieved + achieved / 2;
		cc->target = cc->rate;
	}
	if (cut_lowers_target(cc, env))
		cc->target = cc->rate;

	floor = max(floor, div_u64(cc->rate * READ_ONCE(env->params->min_percent_left), 100));
	cc->rate = max(cc->rate - (cc->rate * cc->alpha >> shift), floor);
	cc->target = max(cc->target, cc->rate);
}

static void restart_periods(struct rove_dcqcn *cc, const struct rove_dcqcn_env *env)
{
	u64 squared = div64_u64(PAPER_PERIOD_RATE << 16, cc->target);

	cc->period_ns = max_t(u64, (u64)PAPER_PERIOD_NS * int_sqrt64(squared) >> 8,
			      env->base_rtt_ns);
	cc->timer_stages = 0;
	cc->byte_stages = 0;
	cc->bytes = 0;
	cc->cut_ns = env->now_ns;
	cc->stage_ns = env->now_ns;
	cc->alpha_ns = env->now_ns;
}

/* @achieved is the rate of late, or 0 if unknown. Return: whether the rate was cut. */
bool rove_dcqcn_on_cnp(struct rove_dcqcn *cc, const struct rove_dcqcn_env *env, u64 achieved)
{
	u64 pause_ns = duration_ns(READ_ONCE(env->params->cut_period_us), cc->period_ns);
	u32 kept = READ_ONCE(env->params->alpha_kept);
	bool cuts;

	if (cc->rate)
		rove_dcqcn_advance(cc, env);
	cuts = !cc->rate || env->now_ns >= cc->cut_ns + pause_ns;
	if (!cc->rate)
		start_limit(cc, env);
	if (cuts) {
		cut(cc, env, achieved);
		restart_periods(cc, env);
	}
	cc->alpha = decayed(cc->alpha, kept) + ROVE_ALPHA_ONE - decayed(ROVE_ALPHA_ONE, kept);
	return cuts;
}
