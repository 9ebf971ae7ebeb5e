/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Congestion control. The transport tells an algorithm what happens to the
 * packets of one direction of a QP, and the algorithm answers with two limits:
 *
 *	on_ack, on_loss, on_ce, on_cnp	  .-----------.	  cwnd: packets in flight
 *	before_send, on_sent	      --> | algorithm | -->
 *					  '-----------'	  rate: bytes a second
 *
 * A requester obeys both. A responder's READ responses are never acknowledged,
 * so it hears only of CNPs and of its own sending, and obeys only the rate.
 *
 * An algorithm is one file here, and is chosen in algorithms.c. It sees no QP,
 * skb, lock or clock: the caller supplies the time and serializes the calls.
 */
#ifndef ROVE_CC_CC_H
#define ROVE_CC_CC_H

#include <linux/minmax.h>
#include <linux/types.h>

#include "cc/pacer.h"

/* Enough for a later packet to reveal a loss without waiting for a timeout. */
#define ROVE_CWND_MIN			8U
/* Well under the receive rings and backlog queues of a stock host. */
#define ROVE_MAX_IN_FLIGHT		256U
#define ROVE_MAX_BYTES_IN_FLIGHT	(512U * 1024)

#define ROVE_BYTES_PER_MBIT		125000ULL

enum rove_loss {
	ROVE_LOSS_SINGLE,	/* only the lost packet is resent; told once in a round trip */
	ROVE_LOSS_BURST,	/* several in a row, or one that makes the requester go back N */
	ROVE_LOSS_TIMEOUT,
};

/* All three are 0 until there is a sample. */
struct rove_rtt {
	u32 smoothed_ns;
	u32 latest_ns;
	u32 min_ns;
};

struct rove_cc_env {
	const void *params;	/* the algorithm's settings, which may change at any moment */
	u64 now_ns;
	u32 port_mbps;
	u32 base_rtt_ns;	/* the connection's shortest round trip, or 0 if unknown */
};

/* For the rove_rate tracepoint and "rdma resource show qp -dd". */
struct rove_cc_info {
	u64 rate;
	u64 target;
	u32 alpha;		/* of 1024 */
};

/* All zeros limits no rate, and is what a UD QP has. */
struct rove_cc {
	const struct rove_cc_ops *ops;
	const void *params;

	/* The algorithm's answers. */
	u32 cwnd;		/* from 1 to max_cwnd; READ responses count too */
	u64 rate;		/* 0 for no limit */
	u32 burst_ns;		/* at that rate, a train may carry this much time's worth */

	/* What the transport keeps up to date for it. */
	u32 max_cwnd;
	struct rove_rtt rtt;
	struct rove_rate_meter meter;

	u64 priv[12];
};

struct rove_cc_ops {
	/* Sets the first cwnd. priv is all zeros. */
	void (*init)(struct rove_cc *cc);
	/* So many more packets have been acknowledged. cc->rtt has the delay. */
	void (*on_ack)(struct rove_cc *cc, u32 packets);
	void (*on_loss)(struct rove_cc *cc, enum rove_loss loss);
	/* A READ response that this requester asked for has arrived with the CE mark. */
	void (*on_ce)(struct rove_cc *cc);
	/* The peer has received packets of ours with that mark. */
	void (*on_cnp)(struct rove_cc *cc, const struct rove_cc_env *env);

	/* These three are called only while there is a rate. */
	void (*before_send)(struct rove_cc *cc, const struct rove_cc_env *env);
	void (*on_sent)(struct rove_cc *cc, const struct rove_cc_env *env, u32 bytes);
	/* The operator has turned rate limits off for this priority. */
	void (*clear_rate)(struct rove_cc *cc);

	void (*get_info)(const struct rove_cc *cc, struct rove_cc_info *info);
};

static inline u32 rove_max_in_flight(u32 mtu)
{
	return min(ROVE_MAX_IN_FLIGHT, ROVE_MAX_BYTES_IN_FLIGHT / mtu);
}

#endif /* ROVE_CC_CC_H */
