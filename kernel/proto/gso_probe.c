// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/minmax.h>
#include <linux/time64.h>

#include "proto/gso_probe.h"
#include "proto/psn.h"

/*
 * A failure may be chance, so the first pause is short. Each new attempt can
 * cost an ACK timeout, so the pauses grow fast: 1, 8, 64, then 512 seconds.
 */
static u64 gso_probe_pause_ns(u32 earlier_failures)
{
	return (u64)NSEC_PER_SEC << (3 * min(earlier_failures, 3U));
}

/* Do not call while resending: a late ACK for the single packets would confirm the train. */
void rove_gso_probe_retry(struct rove_gso_probe *probe, u64 now_ns)
{
	if (probe->state == ROVE_GSO_FAILED && now_ns >= probe->retry_ns)
		probe->state = ROVE_GSO_UNTESTED;
}

void rove_gso_probe_on_train(struct rove_gso_probe *probe, u32 second_psn)
{
	if (probe->state != ROVE_GSO_UNTESTED)
		return;
	probe->state = ROVE_GSO_TESTING;
	probe->test_psn = second_psn;
}

/* The peer has every packet before @end_psn. */
void rove_gso_probe_on_ack(struct rove_gso_probe *probe, u32 end_psn)
{
	if (probe->state == ROVE_GSO_TESTING && rove_psn_before(probe->test_psn, end_psn))
		probe->state = ROVE_GSO_CONFIRMED;
}

/* Packets from @psn on must be sent again. Return: whether this is a fallback. */
bool rove_gso_probe_on_loss(struct rove_gso_probe *probe, u32 psn, u64 now_ns)
{
	if (probe->state != ROVE_GSO_TESTING || rove_psn_before(probe->test_psn, psn))
		return false;
	probe->state = ROVE_GSO_FAILED;
	probe->retry_ns = now_ns + gso_probe_pause_ns(probe->failures++);
	return true;
}

/* The test packet is to be resent after an RNR NAK or a local drop, which proves nothing. */
void rove_gso_probe_cancel(struct rove_gso_probe *probe)
{
	if (probe->state == ROVE_GSO_TESTING)
		probe->state = ROVE_GSO_UNTESTED;
}
