/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Congestion control has two parts, and a packet must pass both:
 *
 *	a window	for all reliable QPs to one peer together. It needs ACKs,
 *			and counts the READ responses that they ask for too.
 *	a rate		for each direction of each QP. It needs CNPs. See dcqcn.h.
 *
 * This is the interface of the window. The transport tells an algorithm what
 * happens to the packets, and the algorithm answers with two limits:
 *
 *	on_ack, on_loss, on_mark --> | algorithm | --> cwnd, gap_ns
 *
 * An algorithm is one file here, and is chosen in algorithms.c. It sees no QP,
 * skb, lock or clock: the caller supplies the time and serializes the calls.
 */
#ifndef ROVE_CC_CC_H
#define ROVE_CC_CC_H

#include <linux/limits.h>
#include <linux/math.h>
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/types.h>

/* For a setting that rove is to work out. */
#define ROVE_AUTO		U32_MAX

#define ROVE_CWND_INITIAL	10U
#define ROVE_CWND_MAX		1048576U
/* So few packets in a queue cannot be why it dropped one. */
#define ROVE_CWND_SLACK		16U

enum rove_loss {
	ROVE_LOSS_OLD,		/* of a packet that was sent before the window was last cut */
	ROVE_LOSS_SINGLE,	/* only the lost packet is resent */
	ROVE_LOSS_BURST,	/* several close together */
	ROVE_LOSS_WINDOW,	/* the peer has dropped all that came after it */
	ROVE_LOSS_TIMEOUT,	/* and the peer has answered no other QP either */
	ROVE_LOSS_UNDONE,	/* the last was none: the packet was only late */
};

/* All three are 0 until there is a sample. */
struct rove_rtt {
	u32 smoothed_ns;
	u32 latest_ns;
	u32 min_ns;
};

struct rove_ack {
	u32 packets;
	u32 rtt_ns;		/* or 0, if none of them was timed */
	u32 skew_ns;		/* packets have been seen to overtake others by this much; or 0 */
	bool of_resent;		/* so the sample is too short if the first copy arrived */
};

struct rove_cc_env {
	u64 now_ns;
	u32 target_ns;		/* the round trip that a queue may add up to on a short path */
	u32 epoch;		/* changes every few seconds, on all hosts at about the same time */
};

struct rove_cc {
	const struct rove_cc_ops *ops;

	/* The algorithm's answers. */
	u32 cwnd;		/* packets in flight, at least 1 */
	u32 gap_ns;		/* from one packet to the next, or 0 for no pacing */
	bool competes;		/* with TCP, beside which DCQCN as well would leave too little */
	u32 cuts;		/* a free-running count */
	u32 limit_ns;		/* the round trip that it keeps under, or 0 */

	/* What the transport keeps up to date for it. */
	struct rove_rtt rtt;
	u32 used;		/* the most in flight since the algorithm last cleared this */

	u64 priv[20];
};

struct rove_cc_ops {
	/* Sets the first cwnd. priv is all zeros. */
	void (*init)(struct rove_cc *cc);
	/* cc->rtt has the sample already. */
	void (*on_ack)(struct rove_cc *cc, const struct rove_cc_env *env,
		       const struct rove_ack *ack);
	void (*on_loss)(struct rove_cc *cc, const struct rove_cc_env *env, enum rove_loss loss);
	/* A CNP has come, or a READ response with the CE mark. */
	void (*on_mark)(struct rove_cc *cc, const struct rove_cc_env *env);
};

extern const struct rove_cc_ops rove_delay_ops;
extern const struct rove_cc_ops rove_loss_ops;

static inline void rove_rtt_add(struct rove_rtt *rtt, const struct rove_ack *ack)
{
	u32 sample = ack->rtt_ns;

	rtt->latest_ns = sample;
	rtt->smoothed_ns = rtt->smoothed_ns ? rtt->smoothed_ns - rtt->smoothed_ns / 8 + sample / 8 :
					      sample;
	if (!ack->of_resent)
		rtt->min_ns = min_not_zero(rtt->min_ns, sample);
}

/* Return: the part of @window that fills the path, and not a queue; 0 if that is unknown. */
static inline u32 rove_rtt_bdp(const struct rove_rtt *rtt, u32 window)
{
	if (!rtt->min_ns)
		return 0;
	return div_u64((u64)window * rtt->min_ns, max(rtt->smoothed_ns, rtt->min_ns));
}

/* A window that is not being filled says nothing about the path, and so must not grow. */
static inline bool rove_cc_may_grow(const struct rove_cc *cc)
{
	return cc->cwnd < max(2 * cc->used + 1, ROVE_CWND_SLACK);
}

#endif /* ROVE_CC_CC_H */
