/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Decides how long a round trip may be before delay.c takes it for congestion:
 *
 *	limit = max(target * (3/4 + s), min_rtt * (5/4 + s/4)) + 2 * skew
 *	s     = 1 / sqrt(window)
 *
 * On short paths it does not depend on min_rtt, whose errors would make hosts unfair.
 * The term s lets a small window queue longer than a large one, and so catch up.
 * A packet may take the slower of two links, both there and back, without any queue.
 *
 * Loss-based TCP keeps a queue whatever rove does, so yielding to it would starve
 * rove. As in Copa (NSDI 2018), a queue that does not drain shows such a rival:
 *
 *	alone --yielding has not helped--> beside a rival --new epoch--> alone
 *
 * Beside a rival, the limit allows as much queue again as that keeps. All hosts
 * look for the rival again at the same time, or each would take the others for one.
 */
#ifndef ROVE_CC_LIMIT_H
#define ROVE_CC_LIMIT_H

#include "cc/cc.h"

/* Windows are in fractions of a packet. */
#define ROVE_ONE_PACKET		256U
/* Delay alone cuts no further, so that samples keep coming. */
#define ROVE_DELAY_FLOOR	(ROVE_ONE_PACKET / 16)

/* All zeros is a new flow's. */
struct rove_limit {
	u32 skew_ns;		/* between the links that the packets are sprayed over */
	u32 min_rtt_ns;		/* as of the last round */
	u64 doubt_ends_ns;	/* until then, min_rtt may include a queue; or 0 */

	u64 drained_ns;		/* when a round was last well under the limit */
	u64 over_ns;		/* since when every round has been over it, or 0; */
	u32 window_before;	/* the window at that time; */
	u32 over_rtt_ns;	/* and the RTT when it last fell much */
	u64 steady_ns;		/* since when every round has taken about */
	u32 steady_rtt_ns;	/* this long, */
	u8 idle_cuts;		/* through so many cuts */
	u8 rounds_undrained;
	u8 rounds_over;
	u8 rounds_at_floor;
	bool lossy;		/* the caller sets this while many packets are being lost */
	u8 age;			/* counts the first few rounds */

	u32 rival_limit_ns;	/* 0 while alone */
	u32 epoch;
	u8 rival_epochs;	/* in a row */
	bool test_begins;	/* the last verdict was ROVE_TEST */
};

/* What the window is to do after a round. */
enum rove_verdict {
	ROVE_GROW,
	ROVE_HOLD,
	ROVE_CUT,
	ROVE_TEST,	/* fall to an eighth, to see if the rival is still there */
	ROVE_RESTORE,	/* it is: slow start, as far as window_before */
	ROVE_CLAIM,	/* yielding has not helped: slow start */
	ROVE_RECLAIM,	/* the rival has taken more: slow start, unless a loss has ended that */
};

u32 rove_limit_ns(const struct rove_limit *limit, const struct rove_cc *cc,
		  const struct rove_cc_env *env, u32 window);
void rove_limit_on_round(struct rove_limit *limit, const struct rove_cc *cc,
			 const struct rove_cc_env *env, u32 rtt_ns);
enum rove_verdict rove_limit_judge(struct rove_limit *limit, struct rove_cc *cc,
				   const struct rove_cc_env *env, u32 rtt_ns, u32 window);
void rove_limit_on_losses(struct rove_limit *limit, const struct rove_cc_env *env);

/* Return: min_rtt, or 0 while it is in doubt. */
static inline u32 rove_limit_base_ns(const struct rove_limit *limit, const struct rove_cc *cc)
{
	return limit->doubt_ends_ns ? 0 : cc->rtt.min_ns;
}

static inline u32 rove_window_sqrt(u32 window)
{
	return int_sqrt64((u64)window * ROVE_ONE_PACKET);
}

#endif /* ROVE_CC_LIMIT_H */
