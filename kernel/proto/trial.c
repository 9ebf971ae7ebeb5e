// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/minmax.h>
#include <linux/time64.h>

#include "proto/psn.h"
#include "proto/trial.h"

/*
 * A failure may be chance, so the first pause is short. Each new attempt can
 * cost an ACK timeout, so the pauses grow fast: 1, 8, 64, then 512 seconds.
 */
static u64 pause_ns(u32 earlier_failures)
{
	return (u64)NSEC_PER_SEC << (3 * min(earlier_failures, 3U));
}

/* Not while resending: a late ACK for single frames would pass for proof. */
void rove_trial_reopen(struct rove_trial *trial, u64 now_ns)
{
	if (trial->state == ROVE_TRIAL_FAILED && now_ns >= trial->retry_ns)
		trial->state = ROVE_TRIAL_UNTRIED;
}

void rove_trial_train_sent(struct rove_trial *trial, u32 second_psn)
{
	if (trial->state != ROVE_TRIAL_UNTRIED)
		return;
	trial->state = ROVE_TRIAL_TRYING;
	trial->witness_psn = second_psn;
}

/* The peer has every packet before @end_psn. */
void rove_trial_delivered(struct rove_trial *trial, u32 end_psn)
{
	if (trial->state == ROVE_TRIAL_TRYING && rove_psn_before(trial->witness_psn, end_psn))
		trial->state = ROVE_TRIAL_PROVEN;
}

/* Packets from @psn on must be sent again. Return: whether this is a fallback. */
bool rove_trial_lost(struct rove_trial *trial, u32 psn, u64 now_ns)
{
	if (trial->state != ROVE_TRIAL_TRYING || rove_psn_before(trial->witness_psn, psn))
		return false;
	trial->state = ROVE_TRIAL_FAILED;
	trial->retry_ns = now_ns + pause_ns(trial->failures++);
	return true;
}

/* The witness will be sent again for a reason that says nothing of trains. */
void rove_trial_void(struct rove_trial *trial)
{
	if (trial->state == ROVE_TRIAL_TRYING)
		trial->state = ROVE_TRIAL_UNTRIED;
}
