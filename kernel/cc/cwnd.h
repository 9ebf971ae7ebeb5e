/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A loss-based congestion window, for an algorithm that has none of its own.
 * For each n packets that are acknowledged, and at each loss:
 *
 *	slow start	cwnd = cwnd + n			from 10, until the first loss or mark
 *	afterwards	cwnd = cwnd + n / 16
 *	single loss	cwnd = max(cwnd * 3/4, min(cwnd, 2 * BDP + 16))
 *	any other	cwnd = max(cwnd / 2, 8)
 *
 * where BDP = cwnd * min_rtt / smoothed_rtt is the part of the window that fills
 * the path and not a queue.
 */
#ifndef ROVE_CC_CWND_H
#define ROVE_CC_CWND_H

#include "cc/cc.h"

/* Small, so that many flows can start at once. */
#define ROVE_CWND_INITIAL	10U
#define ROVE_CWND_ACKS_PER_STEP	16
/* So few packets in a queue cannot be why it dropped one. */
#define ROVE_CWND_SLACK		16U

struct rove_cwnd {
	u32 acked;	/* since the window last grew */
	bool slow_start;
};

static inline void rove_cwnd_init(struct rove_cc *cc, struct rove_cwnd *state)
{
	cc->cwnd = ROVE_CWND_INITIAL;
	*state = (struct rove_cwnd){ .slow_start = true };
}

static inline void rove_cwnd_on_ack(struct rove_cc *cc, struct rove_cwnd *state, u32 packets)
{
	if (cc->cwnd == cc->max_cwnd)
		return;
	if (!state->slow_start) {
		state->acked += packets;
		packets = state->acked / ROVE_CWND_ACKS_PER_STEP;
		state->acked %= ROVE_CWND_ACKS_PER_STEP;
	}
	cc->cwnd = min(cc->cwnd + packets, cc->max_cwnd);
}

static inline u32 rove_cwnd_bdp(const struct rove_cc *cc)
{
	const struct rove_rtt *rtt = &cc->rtt;

	if (!rtt->min_ns)
		return 0;
	return div_u64((u64)cc->cwnd * rtt->min_ns, max(rtt->smoothed_ns, rtt->min_ns));
}

/*
 * A single loss may be a bit error and not congestion, so it takes away only
 * packets that are queueing. Twice the BDP is kept, because the window does not
 * slide for a round trip while the loss is being repaired.
 */
static inline void rove_cwnd_on_loss(struct rove_cc *cc, struct rove_cwnd *state,
				     enum rove_loss loss)
{
	u32 needed = min(2 * rove_cwnd_bdp(cc) + ROVE_CWND_SLACK, cc->cwnd);

	if (loss == ROVE_LOSS_SINGLE)
		cc->cwnd = max(cc->cwnd - cc->cwnd / 4, needed);
	else
		cc->cwnd = max(cc->cwnd / 2, ROVE_CWND_MIN);
	state->slow_start = false;
}

#endif /* ROVE_CC_CWND_H */
