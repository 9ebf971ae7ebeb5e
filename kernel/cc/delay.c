// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A window that goes by delay, after TIMELY (SIGCOMM 2015) and Swift (2020). Once in
 * a round trip, the shortest sample is compared with the limit of limit.h:
 *
 *	under it	window += sqrt(window) / 8, and faster the longer that goes on
 *	over it		window *= 4/5 * limit / rtt, but at least 1/2
 *	a mark		window *= 3/4
 *	a loss		window *= 2/3, unless it seems to be a bit error
 *
 * A window below one packet becomes a pause between packets.
 */
#include <linux/time64.h>

#include "cc/limit.h"

#define ONE			ROVE_ONE_PACKET
#define WINDOW_MAX		(ROVE_CWND_MAX * ONE)
#define MAX_GAP_NS		NSEC_PER_SEC
/* The loss rate is that of the last 256 to 512 packets, and starts with some to its credit. */
#define LOSS_HISTORY		512
#define FIRST_DELIVERED		64
/* What is left of the window by a lossy link, one on which each loss costs it all, and BBR. */
#define LOSSY_FLOOR		(32 * ONE)
#define GO_BACK_FLOOR		(8 * ONE)
#define RIVAL_FLOOR		(48 * ONE)
/* Growth in a round beside TCP, whose segment has 1,448 bytes where a packet has 1,024. */
#define RIVAL_STEP		(3 * ONE / 2)

struct delay_state {
	u32 window;
	u32 ssthresh;		/* the window doubles in each round trip up to this */
	u32 before_loss;	/* the window before the last cut, if that was for a loss; or 0 */
	u64 cut_ns;
	u64 round_ns;		/* the round ends with the ACK of a packet sent after this */
	u32 round_rtt_ns;	/* its shortest sample */
	bool cut_for_delay;	/* the last cut was, and not for a loss or a mark */
	bool draining;		/* no packet that was sent after it has been timed */
	u8 rounds;		/* of growth, since it */
	u8 samples_over;	/* the limit, in a row */
	u32 delivered;
	u32 lost;
	struct rove_limit limit;
};

static_assert(sizeof(struct delay_state) <= sizeof_field(struct rove_cc, priv));

static struct delay_state *delay_state(struct rove_cc *cc)
{
	return (struct delay_state *)cc->priv;
}

static bool delay_has_rival(const struct delay_state *state)
{
	return state->limit.rival_limit_ns;
}

static bool delay_in_slow_start(const struct delay_state *state)
{
	return state->window < state->ssthresh;
}

/* A window that is not half full is too large to matter. */
static bool delay_in_use(const struct rove_cc *cc)
{
	return 2 * cc->used >= cc->cwnd;
}

/*
 * A window below one packet is spread over at least the target, as the RTT swings widely
 * on a short path. On a long one a window is more than a switch can buffer, so it is paced.
 */
static void delay_answer(struct rove_cc *cc, const struct rove_cc_env *env)
{
	const struct delay_state *state = delay_state(cc);
	u32 window = state->window;
	u64 gap_ns = 0;

	if (unlikely(window < ONE))
		gap_ns = div_u64((u64)max(cc->rtt.smoothed_ns, env->target_ns) * ONE, window);
	else if (unlikely(cc->rtt.min_ns > env->target_ns))
		gap_ns = div_u64((u64)cc->rtt.smoothed_ns * ONE,
				 window + (delay_in_slow_start(state) ? window : window / 8));
	WRITE_ONCE(cc->gap_ns, min_t(u64, gap_ns, MAX_GAP_NS));
	WRITE_ONCE(cc->cwnd, max((window + ONE / 2) / ONE, 1U));
}

static void delay_cut(struct rove_cc *cc, const struct rove_cc_env *env, u32 window)
{
	struct delay_state *state = delay_state(cc);

	WRITE_ONCE(cc->cuts, cc->cuts + 1);
	state->window = max(min(window, state->window), 1U);
	state->ssthresh = state->window;
	state->cut_ns = env->now_ns;
	state->round_rtt_ns = 0;
	state->cut_for_delay = false;
	state->before_loss = 0;
	state->draining = true;
	state->rounds = 0;
	state->samples_over = 0;
}

/* It was @window that took @rtt_ns. Below one packet it is cut gently, as it recovers slowly. */
static void delay_cut_for_rtt(struct rove_cc *cc, const struct rove_cc_env *env, u32 window,
			      u32 rtt_ns)
{
	u64 fitting = div_u64((u64)(window - window / 5) * min(cc->limit_ns, rtt_ns), rtt_ns);
	u32 least = max3(window / 2, min(window - window / 6, ONE), ROVE_DELAY_FLOOR);

	delay_cut(cc, env, max_t(u64, fitting, least));
	delay_state(cc)->cut_for_delay = true;
}

static void delay_grow(struct delay_state *state)
{
	u32 step = rove_window_sqrt(state->window) / 8;

	if (delay_has_rival(state))
		step = max(step, RIVAL_STEP);
	else
		step += div_u64((u64)step * state->rounds * state->rounds,
				state->cut_for_delay ? 16 : 64);
	/* Small windows that overflow a buffer do so every few rounds, and must grow gently. */
	if (!state->cut_for_delay || delay_has_rival(state))
		step = min(step, state->window / 32 * (1 + state->rounds / 8));
	state->window = min(state->window + min(step, state->window / 2) + 1, WINDOW_MAX);
	state->rounds = min(state->rounds + 1, 128);
}

static void delay_obey(struct rove_cc *cc, const struct rove_cc_env *env, u32 rtt_ns)
{
	struct delay_state *state = delay_state(cc);
	u32 window = state->window;
	enum rove_verdict verdict;

	state->limit.lossy = state->lost > state->delivered / 32;
	verdict = rove_limit_judge(&state->limit, cc, env, rtt_ns, window);
	cc->limit_ns = rove_limit_ns(&state->limit, cc, env, window);
	WRITE_ONCE(cc->competes, delay_has_rival(state));
	switch (verdict) {
	case ROVE_GROW:
		if (!delay_in_slow_start(state))
			delay_grow(state);
		break;
	case ROVE_HOLD:
		break;
	case ROVE_CUT:
		delay_cut_for_rtt(cc, env, window, rtt_ns);
		break;
	case ROVE_TEST:
		delay_cut(cc, env, max(window / 8, min(window, ROVE_DELAY_FLOOR)));
		state->ssthresh = window;
		break;
	case ROVE_RESTORE:
		state->ssthresh = state->limit.window_before;
		break;
	case ROVE_CLAIM:
		state->window = max(window, ONE);
		state->ssthresh = WINDOW_MAX;
		break;
	case ROVE_RECLAIM:
		if (state->cut_for_delay)
			state->ssthresh = WINDOW_MAX;
		break;
	}
}

static void delay_end_round(struct rove_cc *cc, const struct rove_cc_env *env)
{
	struct delay_state *state = delay_state(cc);
	u32 rtt_ns = state->round_rtt_ns;

	rove_limit_on_round(&state->limit, cc, env, rtt_ns);
	if (delay_in_use(cc)) {
		delay_obey(cc, env, rtt_ns);
	} else if (unlikely(rtt_ns > cc->limit_ns)) {
		/* Shrink until it matters. A few requests are not what makes a queue. */
		cc->limit_ns = rove_limit_ns(&state->limit, cc, env, state->window);
		state->limit.over_ns = 0;
		if (rtt_ns > cc->limit_ns)
			state->window = min(state->window, max(cc->used, ROVE_CWND_INITIAL) * ONE);
	}
	cc->used = 0;
	state->round_ns = env->now_ns;
	state->round_rtt_ns = 0;
}

static void delay_on_sample(struct rove_cc *cc, const struct rove_cc_env *env, u32 rtt_ns)
{
	struct delay_state *state = delay_state(cc);
	u64 sent_ns = env->now_ns - rtt_ns;

	if (sent_ns < state->cut_ns)
		return;
	state->draining = false;
	state->round_rtt_ns = min_not_zero(state->round_rtt_ns, rtt_ns);
	state->samples_over = cc->limit_ns && rtt_ns > cc->limit_ns ?
			      min(state->samples_over + 1, 2) : 0;

	/* Slow start cannot wait for a round to end. It has added half since this packet left. */
	if (state->samples_over == 2 && delay_in_slow_start(state) && delay_in_use(cc) &&
	    !state->limit.over_ns)
		delay_cut_for_rtt(cc, env, state->window - state->window / 3, rtt_ns);
	else if (sent_ns >= state->round_ns)
		delay_end_round(cc, env);
}

/* Doubling would go on for a round trip too long, so it slows at the first sign of a queue. */
static void delay_slow_start(struct rove_cc *cc, u32 packets)
{
	struct delay_state *state = delay_state(cc);
	u32 step = min(packets * ONE, state->window);

	if (state->draining || state->samples_over || !rove_cc_may_grow(cc))
		return;
	if (cc->gap_ns && !delay_has_rival(state) &&
	    cc->rtt.latest_ns - cc->rtt.latest_ns / 16 > cc->rtt.min_ns)
		step = DIV_ROUND_UP(step, 4);
	state->window = min(state->window + step, state->ssthresh);
}

static void delay_on_ack(struct rove_cc *cc, const struct rove_cc_env *env,
			 const struct rove_ack *ack)
{
	struct delay_state *state = delay_state(cc);

	for (state->delivered += ack->packets; state->delivered > LOSS_HISTORY; state->lost /= 2)
		state->delivered /= 2;
	if (delay_in_slow_start(state))
		delay_slow_start(cc, ack->packets);
	state->limit.skew_ns = max(state->limit.skew_ns, ack->skew_ns);
	if (ack->rtt_ns)
		delay_on_sample(cc, env, max(ack->rtt_ns, cc->rtt.min_ns));
	delay_answer(cc, env);
}

/* A window that is within @floor is left to grow. */
static void delay_back_off(struct rove_cc *cc, const struct rove_cc_env *env, u32 by, u32 floor)
{
	u32 window = delay_state(cc)->window;

	if (window > floor)
		delay_cut(cc, env, max(window - by, floor));
	delay_answer(cc, env);
}

/* BBR slows down for neither losses nor marks, and on a long path causes many. */
static u32 delay_rival_floor(struct rove_cc *cc, const struct rove_cc_env *env)
{
	const struct delay_state *state = delay_state(cc);

	return delay_has_rival(state) && cc->rtt.min_ns / 4 >= env->target_ns &&
	       state->lost <= state->delivered / 8 ? RIVAL_FLOOR : 0;
}

/* Is there half as much queue as the limit allows? */
static bool delay_sees_queue(struct rove_cc *cc, const struct rove_cc_env *env)
{
	u32 base_ns = rove_limit_base_ns(&delay_state(cc)->limit, cc);

	/* Several losses before the first sample are enough. */
	if (!cc->rtt.latest_ns)
		return delay_state(cc)->limit.doubt_ends_ns;
	return cc->rtt.latest_ns > max_t(u64, (u64)base_ns + base_ns / 8, env->target_ns / 2);
}

/*
 * A rare loss with no queue is a bit error, and costs nothing. But a buffer may be too
 * small to show as delay, so frequent losses count, and very frequent ones without a floor.
 */
static void delay_on_loss(struct rove_cc *cc, const struct rove_cc_env *env, enum rove_loss loss)
{
	struct delay_state *state = delay_state(cc);
	u32 window = state->window;

	if (loss == ROVE_LOSS_UNDONE) {
		state->lost -= !!state->lost;
		state->window = max(window, state->before_loss);
		delay_answer(cc, env);
		return;
	}
	state->lost = min(state->lost + 1, LOSS_HISTORY);
	if (state->lost > 1 || loss == ROVE_LOSS_BURST || loss == ROVE_LOSS_WINDOW)
		rove_limit_on_losses(&state->limit, env);
	if (loss == ROVE_LOSS_OLD)
		return;

	if (loss == ROVE_LOSS_TIMEOUT) {
		u32 ssthresh = max(state->ssthresh, window);

		delay_back_off(cc, env, window / 2, ONE);
		state->ssthresh = ssthresh;
	} else if (state->lost > state->delivered / 6 || delay_sees_queue(cc, env)) {
		delay_back_off(cc, env, window / 3, delay_rival_floor(cc, env));
	} else if (loss == ROVE_LOSS_WINDOW && cc->rtt.min_ns < env->target_ns) {
		delay_back_off(cc, env, window / 3, GO_BACK_FLOOR);
	} else if (loss != ROVE_LOSS_SINGLE || state->lost > state->delivered / 64 + 1) {
		delay_back_off(cc, env, window / 3, LOSSY_FLOOR);
	}
	state->before_loss = window;
}

/* DCQCN slows the QP that was marked. That is too slow for a crowd, and too mild beside TCP. */
static void delay_on_mark(struct rove_cc *cc, const struct rove_cc_env *env)
{
	struct delay_state *state = delay_state(cc);

	if (cc->rtt.min_ns &&
	    env->now_ns >= state->cut_ns + max(cc->rtt.smoothed_ns, cc->rtt.latest_ns))
		delay_back_off(cc, env, state->window / 4,
			       max(delay_rival_floor(cc, env), ROVE_DELAY_FLOOR));
}

static void delay_init(struct rove_cc *cc)
{
	struct delay_state *state = delay_state(cc);

	state->window = ROVE_CWND_INITIAL * ONE;
	state->ssthresh = WINDOW_MAX;
	state->delivered = FIRST_DELIVERED;
	WRITE_ONCE(cc->cwnd, ROVE_CWND_INITIAL);
}

const struct rove_cc_ops rove_delay_ops = {
	.init		= delay_init,
	.on_ack		= delay_on_ack,
	.on_loss	= delay_on_loss,
	.on_mark	= delay_on_mark,
};
