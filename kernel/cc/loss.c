// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A window that goes by loss alone, to run beside DCQCN when delay is not to be
 * used. For each n packets that are acknowledged, and at a loss:
 *
 *	slow start	cwnd = cwnd + n			from 10, until the first loss or mark
 *	afterwards	cwnd = cwnd + n / 16
 *	single loss	cwnd = max(cwnd * 3/4, min(cwnd, 2 * BDP + 16))
 *	any other	cwnd = max(cwnd / 2, 8)
 */
#include "cc/cc.h"

#define ACKS_PER_STEP	16
/* Enough for a later packet to reveal a loss without waiting for a timeout. */
#define CWND_MIN	8U

struct loss_state {
	u32 acked;	/* since the window last grew */
	bool congested;	/* so slow start is over */
};

static_assert(sizeof(struct loss_state) <= sizeof_field(struct rove_cc, priv));

static struct loss_state *loss_state(struct rove_cc *cc)
{
	return (struct loss_state *)cc->priv;
}

static void loss_init(struct rove_cc *cc)
{
	cc->cwnd = ROVE_CWND_INITIAL;
}

static void loss_on_ack(struct rove_cc *cc, const struct rove_cc_env *env,
			const struct rove_ack *ack)
{
	struct loss_state *state = loss_state(cc);
	u32 packets = ack->packets;

	if (!rove_cc_may_grow(cc))
		return;
	if (state->congested) {
		state->acked += packets;
		packets = state->acked / ACKS_PER_STEP;
		state->acked %= ACKS_PER_STEP;
	}
	cc->cwnd = min(cc->cwnd + packets, ROVE_CWND_MAX);
}

/*
 * A single loss may be a bit error and not congestion, so it takes away only
 * packets that are queueing.
 */
static void loss_on_loss(struct rove_cc *cc, const struct rove_cc_env *env, enum rove_loss loss)
{
	u32 needed = min(2 * rove_rtt_bdp(&cc->rtt, cc->cwnd) + ROVE_CWND_SLACK, cc->cwnd);
	struct loss_state *state = loss_state(cc);

	if (loss == ROVE_LOSS_OLD || loss == ROVE_LOSS_UNDONE)
		return;
	if (loss == ROVE_LOSS_SINGLE)
		cc->cwnd = max(cc->cwnd - cc->cwnd / 4, needed);
	else
		cc->cwnd = max(cc->cwnd / 2, CWND_MIN);
	cc->used = 0;
	cc->cuts++;
	state->congested = true;
}

static void loss_on_mark(struct rove_cc *cc, const struct rove_cc_env *env)
{
	loss_state(cc)->congested = true;
}

const struct rove_cc_ops rove_loss_ops = {
	.init		= loss_init,
	.on_ack		= loss_on_ack,
	.on_loss	= loss_on_loss,
	.on_mark	= loss_on_mark,
};
