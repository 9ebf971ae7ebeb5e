// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/time64.h>

#include "cc/limit.h"

/* So many rounds in a row are no chance. */
#define FEW_ROUNDS		3
/* Long enough for a crowd that has started together to drain its queue. */
#define DOUBT_NS		(400 * NSEC_PER_MSEC)
/* How long to yield before believing in a rival: the first time, and at a new epoch. */
#define PATIENCE_NS		(100 * NSEC_PER_MSEC)
#define PATIENCE_ROUNDS		6
#define ROUNDS_AT_FLOOR		4
#define RECHECK_NS		(30 * NSEC_PER_MSEC)
/* Cuts drain a queue of rove's own several times in so many rounds. */
#define UNDRAINED_ROUNDS	32
/* A round trip that stays within a 32nd through so many cuts has none of rove's own queue. */
#define IDLE_CUTS		8
#define STARVING_PACKETS	16U
#define SKEW_ROUNDS		64
/* With a limit of more targets than this, ROVE_TEST takes so long that odd epochs skip it. */
#define COSTLY_TEST_TARGETS	16
/* A queue that has not drained in so many epochs may be a longer route. */
#define EPOCHS_TO_NEW_MIN_RTT	8

static u32 saturated(u64 ns)
{
	return min_t(u64, ns, U32_MAX);
}

u32 rove_limit_ns(const struct rove_limit *limit, const struct rove_cc *cc,
		  const struct rove_cc_env *env, u32 window)
{
	const u32 one = ROVE_ONE_PACKET;
	u64 base = rove_limit_base_ns(limit, cc), target = env->target_ns;
	u32 s = one * one / rove_window_sqrt(max(window, one / 2));
	u64 ns = max(target * (one * 3 / 4 + s), base * (one * 5 / 4 + s / 4)) / ROVE_ONE_PACKET;

	return limit->rival_limit_ns ?: saturated(ns + 2ULL * limit->skew_ns);
}

/*
 * A flow that starts behind a queue takes that for part of the path, and with too
 * high a limit would starve the others. An empty path has a steady round trip. So if
 * the first few are not, or min_rtt falls later, the flow goes by the target alone
 * for a while, as the others do.
 */
void rove_limit_on_round(struct rove_limit *limit, const struct rove_cc *cc,
			 const struct rove_cc_env *env, u32 rtt_ns)
{
	u32 min_ns = cc->rtt.min_ns;
	bool doubts = min_ns < limit->min_rtt_ns - limit->min_rtt_ns / 4;

	limit->min_rtt_ns = min_ns;
	if (unlikely(limit->age < FEW_ROUNDS)) {
		limit->age++;
		limit->drained_ns = env->now_ns;
		doubts |= rtt_ns - rtt_ns / 16 > min_ns;
	}
	if (unlikely(doubts))
		limit->doubt_ends_ns = env->now_ns + DOUBT_NS;
	else if (env->now_ns >= limit->doubt_ends_ns)
		limit->doubt_ends_ns = 0;
	limit->skew_ns -= DIV_ROUND_UP(limit->skew_ns, SKEW_ROUNDS);
}

/* There has been more than one loss. A full buffer has a steady round trip too. */
void rove_limit_on_losses(struct rove_limit *limit, const struct rove_cc_env *env)
{
	if (limit->age >= FEW_ROUNDS)
		return;
	limit->age = FEW_ROUNDS;
	limit->drained_ns = env->now_ns;
	limit->doubt_ends_ns = env->now_ns + DOUBT_NS;
}

/*
 * Is the window as small as delay makes it? BBR's queue comes and goes, and on a long
 * path it leaves room for a few packets, so there that counts as starving too. A path
 * that seems only a little longer than the target may be nothing but that queue.
 */
static u32 limit_starving_window(const struct rove_limit *limit, const struct rove_cc *cc,
				 const struct rove_cc_env *env)
{
	u32 packets = min(rove_limit_base_ns(limit, cc) / (env->target_ns / 2), STARVING_PACKETS);

	if (packets >= 8)
		return packets * ROVE_ONE_PACKET;
	return packets >= 2 ? ROVE_ONE_PACKET : ROVE_DELAY_FLOOR * 3 / 2;
}

/* Has the window been cut so far, and for so long, that the queue would be gone if it were ours? */
static bool limit_has_yielded_in_vain(const struct rove_limit *limit, u64 now_ns, u32 window)
{
	/* A crowd that has just started fills the buffer, and needs longer to drain it. */
	if (limit->lossy && !limit->rival_epochs && now_ns - limit->drained_ns < DOUBT_NS)
		return false;
	if (limit->rounds_at_floor == ROUNDS_AT_FLOOR)
		return true;
	if (limit->rounds_undrained == UNDRAINED_ROUNDS &&
	    now_ns - limit->drained_ns >= PATIENCE_NS)
		return true;
	if (limit->idle_cuts == IDLE_CUTS && !limit->lossy &&
	    now_ns - limit->steady_ns >= PATIENCE_NS)
		return true;
	if (window > limit->window_before / 8)
		return false;
	if (limit->rival_epochs)
		return now_ns - limit->over_ns >= RECHECK_NS;
	return now_ns - limit->over_ns >= PATIENCE_NS && limit->rounds_over == PATIENCE_ROUNDS;
}

/* Either min_rtt was doubted wrongly, or @rtt_ns has a rival's queue in it. */
static enum rove_verdict limit_stop_yielding(struct rove_limit *limit, struct rove_cc *cc,
					     const struct rove_cc_env *env, u32 rtt_ns, u32 window)
{
	bool doubted = limit->doubt_ends_ns;
	bool known = limit->rival_epochs;

	limit->over_ns = 0;
	limit->doubt_ends_ns = 0;
	limit->rounds_at_floor = 0;
	limit->rounds_undrained = 0;
	limit->idle_cuts = 0;
	if (doubted && rtt_ns <= rove_limit_ns(limit, cc, env, window))
		return ROVE_CLAIM;

	if (++limit->rival_epochs < EPOCHS_TO_NEW_MIN_RTT) {
		limit->rival_limit_ns = saturated(max(2ULL * rtt_ns - cc->rtt.min_ns,
						      2ULL * cc->rtt.min_ns));
	} else {
		limit->rival_epochs = 0;
		WRITE_ONCE(cc->rtt.min_ns, rtt_ns);
	}
	return known ? ROVE_RESTORE : ROVE_CLAIM;
}

static void limit_begin_yielding(struct rove_limit *limit, u64 now_ns, u32 window)
{
	limit->over_ns = now_ns;
	limit->window_before = window;
	limit->over_rtt_ns = U32_MAX;
}

/*
 * The limit rises as the window falls. So after a change to a slightly longer route, a window
 * of a few packets would pass for a drained queue, but for a round trip that never moves.
 */
static void limit_watch_steadiness(struct rove_limit *limit, u64 now_ns, u32 rtt_ns)
{
	u32 steady_ns = limit->steady_rtt_ns;

	if (max(rtt_ns, steady_ns) - min(rtt_ns, steady_ns) <= steady_ns / 32)
		return;
	limit->steady_rtt_ns = rtt_ns;
	limit->steady_ns = now_ns;
	limit->idle_cuts = 0;
}

static enum rove_verdict limit_judge_alone(struct rove_limit *limit, struct rove_cc *cc,
					   const struct rove_cc_env *env, u32 rtt_ns, u32 window)
{
	u32 limit_ns = rove_limit_ns(limit, cc, env, window);
	u32 starving = limit_starving_window(limit, cc, env);

	limit_watch_steadiness(limit, env->now_ns, rtt_ns);
	if (rtt_ns < limit_ns - limit_ns / 16) {
		limit->drained_ns = env->now_ns;
		limit->rounds_undrained = 0;
	}
	limit->rounds_undrained = min(limit->rounds_undrained + 1, UNDRAINED_ROUNDS);
	if (rtt_ns <= limit_ns) {
		limit->over_ns = 0;
		limit->rival_epochs = 0;
		/* With so few samples, one short one is no proof that the queue drains. */
		if (window > starving + starving / 2)
			limit->rounds_at_floor = 0;
		return ROVE_GROW;
	}

	if (!limit->over_ns)
		limit_begin_yielding(limit, env->now_ns, window);
	/* The queue is draining, although it is still too long. */
	if (rtt_ns < limit->over_rtt_ns - limit->over_rtt_ns / 3) {
		limit->over_rtt_ns = rtt_ns;
		limit->rounds_over = 0;
	}
	limit->rounds_over = min(limit->rounds_over + 1, PATIENCE_ROUNDS);
	limit->idle_cuts = min(limit->idle_cuts + 1, IDLE_CUTS);
	if (window <= starving)
		limit->rounds_at_floor = min(limit->rounds_at_floor + 1, ROUNDS_AT_FLOOR);
	if (!limit_has_yielded_in_vain(limit, env->now_ns, window))
		return ROVE_CUT;
	return limit_stop_yielding(limit, cc, env, rtt_ns, window);
}

/* The window holds at the limit. If the queue grows all the same, the rival has taken more. */
static enum rove_verdict limit_judge_beside_rival(struct rove_limit *limit, u32 rtt_ns)
{
	if (rtt_ns <= limit->rival_limit_ns)
		return ROVE_GROW;
	if (rtt_ns - rtt_ns / 5 <= limit->rival_limit_ns)
		return ROVE_HOLD;
	limit->rival_limit_ns = saturated(2ULL * rtt_ns - limit->rival_limit_ns);
	return ROVE_RECLAIM;
}

/* For a round in which the window was in use, and whose shortest sample was @rtt_ns. */
enum rove_verdict rove_limit_judge(struct rove_limit *limit, struct rove_cc *cc,
				   const struct rove_cc_env *env, u32 rtt_ns, u32 window)
{
	bool new_epoch = limit->epoch != env->epoch;

	limit->epoch = env->epoch;
	/* The first round after ROVE_TEST has waited in our own old queue, so it proves nothing. */
	if (unlikely(limit->test_begins)) {
		limit->test_begins = false;
		return ROVE_HOLD;
	}
	if (likely(!limit->rival_limit_ns))
		return limit_judge_alone(limit, cc, env, rtt_ns, window);
	if (!new_epoch)
		return limit_judge_beside_rival(limit, rtt_ns);
	if (env->epoch % 2 && limit->rival_limit_ns / COSTLY_TEST_TARGETS > env->target_ns) {
		limit->rival_epochs++;
		return limit_judge_beside_rival(limit, rtt_ns);
	}

	limit->rival_limit_ns = 0;
	limit->test_begins = true;
	limit_begin_yielding(limit, env->now_ns, window);
	return ROVE_TEST;
}
