// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The default congestion control: additive increase and multiplicative decrease of a window, on
 * losses and marks. Those are the signals that cubic and DCTCP obey, so it shares a port with
 * them. A late ACK is neither, so a host that stalls does not slow it. With a window of W packets:
 *
 *	each round trip		W += min((W + sqrt(W)) / 30, 1/2)
 *	a loss			W -= clamp(4, W / 3, W / 2), once for each window of packets
 *	each mark		W -= max(sqrt(W) / 11, W / 60), and at most half in a round trip
 *
 * A large window thus grows and shrinks as cubic's does in its Reno-friendly region. A small one
 * grows more slowly than TCP's, is halved, and can fall below one packet, so that a crowd loses
 * fewer packets than with TCP. The cost of a mark lies between DCTCP's half a packet and Reno's
 * half a window, so that neither kind of TCP is starved. No constant is a rate, or a time that
 * depends on one.
 *
 * Delay tells whether the path has a queue, which changes three things. A delay that is taken for
 * a queue by mistake leaves the rules above in force, and so cannot starve the flow.
 *
 *  - Slow start doubles the window only while there is no queue. After that it approaches a fixed
 *    backlog, as FAST TCP does. So it neither overruns a small buffer by much nor fills a deep one.
 *  - With no queue and few losses the path is not full. Growth then doubles in each round trip.
 *  - A rare loss may be a bit error, so it takes away only packets that are queueing.
 *
 * Delay cuts the window only if a queue is so long that the QP's ACK timeout would expire in it,
 * or longer than delay_target_us if that is set.
 *
 * The window is paced while it has recently lost a packet, since a full queue drops more of a
 * burst, and while it is below one packet. Otherwise the ACKs clock it, and no timer runs.
 */
#include <linux/sizes.h>
#include <linux/time64.h>

#include "cc/algorithms.h"
#include "proto/timing.h"

/* The window is kept in fractions of a packet. */
#define ONE			1024U
#define WINDOW_MIN		(ONE / 64)
#define WINDOW_MAX		(ROVE_CWND_MAX * ONE)

#define GROWTH_DIVISOR		30
#define LEAST_CUT		(4 * ONE)
#define MARK_ROOT_DIVISOR	11
#define MARK_DIVISOR		60
/* The round trip shows a queue if this fraction of it is more than the shortest. */
#define QUEUE_DIVISOR		16
/* In bytes, about what cubic's HyStart leaves. Each round trip closes a part of the distance. */
#define SLOW_START_BACKLOG	(3 * SZ_256K)
#define SLOW_START_DIVISOR	16
/* Losses are rare if one packet in so many is lost, of the last half to all of the history. */
#define RARE_LOSS_DIVISOR	64
#define LOSS_HISTORY		1024
/* 67 ms. A QP that is more patient than this still wants no longer queue. */
#define LONGEST_ACK_TIMEOUT	((u8)14)

struct aimd {
	u32 window;
	u32 boost;		/* growth in a round trip, while the path is not full */
	bool slow_start;
	u32 delivered;		/* packets, in the loss history */
	u32 lost;
	u32 stall_ns;		/* the longest pause between two ACKs, with packets in flight */
	u64 acked_ns;		/* when the last ACK came */
	u64 empty_ns;		/* when one last showed no queue */
	u64 cut_ns;		/* when the window was last cut */
	u64 marks_end_ns;	/* the end of the round trip that began with a mark */
	u32 marks_floor;	/* the marks of that round trip cut no further than this */

	/* As they were before that cut, in case it proves spurious. */
	u32 prior_window;
	u16 prior_lost;
	bool prior_slow_start;
};

static_assert(sizeof(struct aimd) <= sizeof_field(struct rove_cc, priv));

static struct aimd *aimd_of(struct rove_cc *cc)
{
	return (struct aimd *)cc->priv;
}

static u32 aimd_sqrt(u32 window)
{
	return int_sqrt64((u64)window * ONE);
}

/* A train queues behind itself, so only a queue that lasts for a round trip counts. */
static bool aimd_sees_queue(struct rove_cc *cc, const struct rove_cc_env *env)
{
	return env->now_ns - aimd_of(cc)->empty_ns >= cc->rtt.latest_ns;
}

static bool aimd_loses_often(const struct aimd *aimd)
{
	return aimd->lost > aimd->delivered / RARE_LOSS_DIVISOR;
}

/* Return: the part of the window that is in a queue, if @stall_ns of the delay is not one. */
static u32 aimd_backlog(struct rove_cc *cc, u32 stall_ns)
{
	u32 rtt_ns = max(cc->rtt.latest_ns, 1U);
	u32 queue_ns = rtt_ns - min_t(u64, (u64)cc->rtt.min_ns + stall_ns, rtt_ns);

	return div_u64((u64)aimd_of(cc)->window * queue_ns, rtt_ns);
}

/* A window of a packet or more is paced a quarter faster than it needs, so that it stays full. */
static void aimd_set_window(struct rove_cc *cc, const struct rove_cc_env *env, u32 window)
{
	struct aimd *aimd = aimd_of(cc);
	u64 rate = 0;

	window = clamp(window, WINDOW_MIN, WINDOW_MAX);
	if (unlikely(window < ONE || aimd->lost) && cc->rtt.smoothed_ns) {
		u64 bytes = (u64)(window < ONE ? window : window + window / 4) * env->mtu / ONE;

		rate = div_u64(bytes * NSEC_PER_SEC, cc->rtt.smoothed_ns) ?: 1;
	}
	aimd->window = window;
	cc->rate = rate;
	cc->slack_ns = cc->rtt.smoothed_ns / 8;
	WRITE_ONCE(cc->cwnd, max(DIV_ROUND_CLOSEST(window, ONE), 1U));
}

/* The window keeps at least @floor. */
static void aimd_cut(struct rove_cc *cc, const struct rove_cc_env *env, u32 floor)
{
	struct aimd *aimd = aimd_of(cc);
	u32 window = aimd->window;

	aimd->prior_window = window;
	aimd->prior_lost = aimd->lost - !!aimd->lost;
	aimd->prior_slow_start = aimd->slow_start;
	aimd->slow_start = false;
	aimd->boost = 0;
	aimd->cut_ns = env->now_ns;
	WRITE_ONCE(cc->cuts, cc->cuts + 1);
	aimd_set_window(cc, env, max(window - clamp(LEAST_CUT, window / 3, window / 2), floor));
}

/*
 * Return: slow start's growth in a round trip, once there is a queue. The part of the delay in
 * which no ACK came at all is a host's stall, and the window must cover that without queueing.
 */
static u32 aimd_slow_start_growth(struct rove_cc *cc, const struct rove_cc_env *env)
{
	const struct aimd *aimd = aimd_of(cc);
	u32 backlog = aimd_backlog(cc, aimd->stall_ns);
	u32 target = SLOW_START_BACKLOG / env->mtu * ONE;

	return min((target - min(backlog, target)) / SLOW_START_DIVISOR, aimd->window / 4);
}

/* So much of the window has been @acked. Return: by how much it is to grow in a round trip. */
static u32 aimd_growth(struct rove_cc *cc, const struct rove_cc_env *env, u32 acked)
{
	struct aimd *aimd = aimd_of(cc);
	u32 window = aimd->window;
	u32 growth = ONE / 2;

	/* A large window is spared the square root, which cannot matter to it. */
	if (window < growth * GROWTH_DIVISOR)
		growth = min((window + aimd_sqrt(window)) / GROWTH_DIVISOR, growth);
	/* Doubling cannot wait to see whether a queue lasts. */
	if (aimd->slow_start && aimd->empty_ns != env->now_ns)
		return max(growth, aimd_slow_start_growth(cc, env));
	if (aimd->slow_start)
		return window;
	if (aimd_sees_queue(cc, env) || aimd_loses_often(aimd)) {
		aimd->boost = 0;
		return growth;
	}
	growth = max(growth, aimd->boost);
	aimd->boost = min_t(u64, growth + div_u64((u64)growth * acked, window), window / 2);
	return growth;
}

/* One long sample is a stall, so the mean must be long too. */
static bool aimd_queue_is_too_long(const struct rove_cc *cc, const struct rove_cc_env *env)
{
	u32 target_us = READ_ONCE(env->settings->delay_target_us);
	u8 timeout = min_not_zero(env->ack_timeout, LONGEST_ACK_TIMEOUT);
	u64 target_ns = target_us == ROVE_AUTO ? rove_ack_timeout_ns(timeout) :
						 (u64)target_us * NSEC_PER_USEC;

	return min(cc->rtt.latest_ns, cc->rtt.smoothed_ns) > cc->rtt.min_ns + target_ns;
}

/*
 * A delay that remains when the window has all but gone is not this flow's to remove. It is a
 * longer route or somebody else's queue, and counts as part of the path from then on.
 */
static void aimd_on_long_queue(struct rove_cc *cc, const struct rove_cc_env *env)
{
	const struct aimd *aimd = aimd_of(cc);

	if (aimd->window < ONE / 2)
		cc->rtt.min_ns = cc->rtt.latest_ns;
	else if (env->now_ns >= aimd->cut_ns + cc->rtt.latest_ns)
		aimd_cut(cc, env, 0);
}

static void aimd_on_ack(struct rove_cc *cc, const struct rove_cc_env *env, u32 packets)
{
	struct aimd *aimd = aimd_of(cc);
	u32 acked = min(packets * ONE, aimd->window);
	u32 pause_ns = min_t(u64, env->now_ns - aimd->acked_ns, cc->rtt.latest_ns);
	u32 more = 0;

	aimd->stall_ns = max(aimd->stall_ns, pause_ns);
	aimd->acked_ns = env->now_ns;
	if (cc->rtt.latest_ns - cc->rtt.latest_ns / QUEUE_DIVISOR < cc->rtt.min_ns)
		aimd->empty_ns = env->now_ns;
	for (aimd->delivered += packets; aimd->delivered > LOSS_HISTORY; aimd->lost /= 2)
		aimd->delivered /= 2;

	/* A window that is less than half full says nothing about the path. */
	if (cc->cwnd < max(2 * env->in_flight + 1, ROVE_CWND_INITIAL)) {
		if (unlikely(aimd_queue_is_too_long(cc, env)))
			aimd_on_long_queue(cc, env);
		else if (likely(env->now_ns > aimd->marks_end_ns) || cc->ops == &rove_aimd_ops)
			more = div_u64((u64)aimd_growth(cc, env, acked) * acked, aimd->window);
	}
	aimd_set_window(cc, env, aimd->window + more);
}

static void aimd_on_loss(struct rove_cc *cc, const struct rove_cc_env *env, enum rove_loss loss)
{
	struct aimd *aimd = aimd_of(cc);

	if (loss == ROVE_LOSS_SPURIOUS) {
		aimd->lost = min_t(u32, aimd->lost, aimd->prior_lost);
		aimd->slow_start = aimd->prior_slow_start;
		aimd_set_window(cc, env, max(aimd->window, aimd->prior_window));
		return;
	}
	aimd->lost = min(aimd->lost + 1, LOSS_HISTORY);
	if (loss == ROVE_LOSS_OLD)
		return;
	if (loss == ROVE_LOSS_BURST || aimd_loses_often(aimd))
		aimd_cut(cc, env, 0);
	else if (aimd_sees_queue(cc, env))
		aimd_cut(cc, env, aimd->window - aimd_backlog(cc, 0));
}

/* The first mark also takes back what slow start has added while the mark was on its way. */
static void aimd_on_mark(struct rove_cc *cc, const struct rove_cc_env *env)
{
	struct aimd *aimd = aimd_of(cc);
	u32 window = aimd->window;
	u32 cost = max(min(aimd_sqrt(window), window) / MARK_ROOT_DIVISOR, window / MARK_DIVISOR);

	if (env->now_ns > aimd->marks_end_ns) {
		aimd->marks_end_ns = env->now_ns + cc->rtt.latest_ns;
		aimd->marks_floor = window / 2;
	}
	if (aimd->slow_start)
		aimd_cut(cc, env, 0);
	else if (window > aimd->marks_floor)
		aimd_set_window(cc, env, window - cost);
	aimd->boost = 0;
	aimd->prior_window = 0;
	aimd->prior_slow_start = false;
}

/* DCQCN answers the mark. The window only stops growing, as the rate takes a while to fall. */
static void aimd_on_dcqcn_mark(struct rove_cc *cc, const struct rove_cc_env *env)
{
	aimd_of(cc)->slow_start = false;
	aimd_of(cc)->boost = 0;
	aimd_of(cc)->marks_end_ns = env->now_ns + cc->rtt.latest_ns;
}

static void aimd_init(struct rove_cc *cc)
{
	aimd_of(cc)->window = ROVE_CWND_INITIAL * ONE;
	aimd_of(cc)->slow_start = true;
	WRITE_ONCE(cc->cwnd, ROVE_CWND_INITIAL);
}

const struct rove_cc_ops rove_aimd_ops = {
	.init		= aimd_init,
	.on_ack		= aimd_on_ack,
	.on_loss	= aimd_on_loss,
	.on_mark	= aimd_on_mark,
};

const struct rove_cc_ops rove_aimd_beside_dcqcn_ops = {
	.init		= aimd_init,
	.on_ack		= aimd_on_ack,
	.on_loss	= aimd_on_loss,
	.on_mark	= aimd_on_dcqcn_mark,
};
