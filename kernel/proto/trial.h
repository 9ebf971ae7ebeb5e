/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Finds out whether trains reach a peer, for one direction of one QP.
 *
 * A train has UDP checksums, which a peer may refuse, and its ICRCs predict
 * how IP IDs are numbered, which a NIC may do otherwise. In both cases its
 * second packet is lost, so that packet is the witness.
 *
 *	UNTRIED --train sent--> TRYING --witness arrived--> PROVEN
 *	   ^                      |
 *	   +--time--- FAILED <----+ witness lost
 *
 * The caller supplies the time and serializes calls.
 */
#ifndef ROVE_PROTO_TRIAL_H
#define ROVE_PROTO_TRIAL_H

#include <linux/types.h>

enum rove_trial_state {
	ROVE_TRIAL_UNTRIED,
	ROVE_TRIAL_TRYING,
	ROVE_TRIAL_PROVEN,
	ROVE_TRIAL_FAILED,
};

/* All zeros is a fresh trial. */
struct rove_trial {
	enum rove_trial_state state;
	u32 witness_psn;
	u32 failures;
	u64 retry_ns;
};

void rove_trial_reopen(struct rove_trial *trial, u64 now_ns);
void rove_trial_train_sent(struct rove_trial *trial, u32 second_psn);
void rove_trial_delivered(struct rove_trial *trial, u32 end_psn);
bool rove_trial_lost(struct rove_trial *trial, u32 psn, u64 now_ns);
void rove_trial_void(struct rove_trial *trial);

/* Have trains been sent since the last fallback? */
static inline bool rove_trial_under_way(const struct rove_trial *trial)
{
	return trial->state == ROVE_TRIAL_TRYING || trial->state == ROVE_TRIAL_PROVEN;
}

#endif /* ROVE_PROTO_TRIAL_H */
