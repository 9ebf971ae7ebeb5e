/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The interface of a congestion control algorithm. The transport tells it what happens to the
 * packets, and the algorithm answers with a congestion window, a pacing rate, or both:
 *
 *	on_ack, on_loss, on_mark, on_send --> | algorithm | --> cwnd, rate
 *
 * There is one instance for each peer (conn/cwnd.h), which all reliable QPs to that peer share,
 * and one for each direction of each QP (conn/sender.h). algorithms.h says which algorithm each
 * runs, and which of the two hears of a congestion mark.
 *
 * An algorithm sees no QP, skb, lock or clock: the caller supplies the time and serializes the
 * calls. Windows are in packets, and rates in bytes a second.
 */
#ifndef ROVE_CC_CC_H
#define ROVE_CC_CC_H

#include <linux/limits.h>
#include <linux/math.h>
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/time64.h>
#include <linux/types.h>

/* For a setting that rove is to work out. */
#define ROVE_AUTO		U32_MAX

#define ROVE_CWND_INITIAL	10U
#define ROVE_CWND_MAX		1048576U

enum rove_loss {
	ROVE_LOSS_SINGLE,	/* of a packet here and there */
	ROVE_LOSS_BURST,	/* of several close together, which bit errors do not cause */
	ROVE_LOSS_OLD,		/* of a packet that was sent before the latest cut */
	ROVE_LOSS_SPURIOUS,	/* the packet whose loss caused the latest cut was only late */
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
	bool was_probed;	/* so the sample is too long if the probe was answered */
	bool of_resent;		/* so the sample is too short if the first copy arrived */
};

/* What an algorithm may know of the flow and of the QP that an event is about. */
struct rove_cc_env {
	const struct rove_cc_settings *settings;
	u64 now_ns;
	u32 mtu;

	/* For a peer's instance. */
	u32 in_flight;		/* just before the event */
	u8 ack_timeout;		/* the QP's attribute */

	/* For the instance of a QP's direction. */
	u32 port_mbps;
	u32 min_rtt_ns;		/* or 0, if it is unknown */
	u32 flows;		/* that divide the lowest rate between them; 0 is as 1 */
	u64 sent_rate;		/* lately; or 0, if it is unknown */
};

struct rove_cc {
	const struct rove_cc_ops *ops;

	/* The algorithm's answers. */
	u64 rate;		/* 0 for no pacing */
	u32 burst;		/* bytes that a paced train may carry, or 0 for the least */
	u32 slack_ns;		/* so much of the time that a late timer loses is made up for */
	u32 cwnd;		/* at least 1 */
	u32 cuts;		/* counts the times that a loss or a long queue has reduced cwnd */

	struct rove_rtt rtt;	/* the transport adds the samples */
	u64 priv[9];
};

/* A peer's instance needs the first four, and that of a QP's direction the last two. */
struct rove_cc_ops {
	/* priv is all zeros. */
	void (*init)(struct rove_cc *cc);
	void (*on_ack)(struct rove_cc *cc, const struct rove_cc_env *env, u32 packets);
	void (*on_loss)(struct rove_cc *cc, const struct rove_cc_env *env, enum rove_loss loss);
	/* A CNP has come, or a READ response with the CE mark. */
	void (*on_mark)(struct rove_cc *cc, const struct rove_cc_env *env);
	/* While there is a rate: before each train, with no @bytes, and after it. */
	void (*on_send)(struct rove_cc *cc, const struct rove_cc_env *env, u32 bytes);
};

static inline u64 rove_bytes_in(u64 rate, u32 ns)
{
	return div_u64(rate * (ns / NSEC_PER_USEC), USEC_PER_SEC);
}

/*
 * A sample that may be too long still tells that the path is not known to be empty.
 * conn/cwnd.h reads latest_ns and smoothed_ns with no lock.
 */
static inline void rove_rtt_add(struct rove_rtt *rtt, const struct rove_ack *ack)
{
	u32 sample = ack->rtt_ns, mean = rtt->smoothed_ns;

	WRITE_ONCE(rtt->latest_ns, sample);
	if (unlikely(ack->was_probed) && mean)
		return;
	WRITE_ONCE(rtt->smoothed_ns, mean ? mean - mean / 8 + sample / 8 : sample);
	if (!ack->of_resent)
		rtt->min_ns = min_not_zero(rtt->min_ns, sample);
}

#endif /* ROVE_CC_CC_H */
