// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/minmax.h>
#include <linux/time64.h>

#include "proto/gso_probe.h"

#define STRIKES_UNPROVEN	3
#define STRIKES_PROVEN		8

void rove_gso_probe_watch(struct rove_gso_probe *probe, u32 first_psn, u32 last_psn, u32 size)
{
	probe->first_psn = first_psn;
	probe->end_psn = last_psn + 1;
	probe->size = size;
	probe->probed = probe->has_sent && rove_psn_before(first_psn, probe->sent_end);
}

/* All of the watched train has been acknowledged. */
void rove_gso_probe_pass(struct rove_gso_probe *probe)
{
	if (!probe->probed) {
		probe->proven = max(probe->proven, probe->size);
		if (probe->size >= probe->clearing_size)
			probe->strikes = 0;
	}
	probe->size = 0;
}

/* A loss that comes after no progress is a dead path, and not a train's fault. */
static void gso_probe_strike(struct rove_gso_probe *probe, u32 psn)
{
	u32 from_first = psn - probe->first_psn, from_end = probe->end_psn - psn;

	if (from_first != probe->from_first && from_end != probe->from_end) {
		/* The packet that trains lose may have arrived as its other copy. */
		if (probe->probed && probe->strikes && from_first > probe->from_first) {
			probe->size = 0;
			return;
		}
		probe->strikes = 0;
	}
	if (!probe->strikes || psn != probe->lost_psn)
		probe->strikes++;
	probe->clearing_size = min_t(u32, probe->size, max(from_first + 1, ROVE_GSO_NIC_SIZE));
	probe->lost_psn = psn;
	probe->from_first = from_first;
	probe->from_end = from_end;
	probe->size = 0;
}

/* The peer lacks the packet at @psn. Return: whether this is a fallback. */
bool rove_gso_probe_on_loss(struct rove_gso_probe *probe, u32 psn, u64 now_ns)
{
	probe->in_use = false;
	if (!probe->size || !rove_psn_within(psn, probe->first_psn, probe->end_psn))
		return false;
	gso_probe_strike(probe, psn);
	if (probe->strikes <
	    (probe->proven >= probe->clearing_size ? STRIKES_PROVEN : STRIKES_UNPROVEN))
		return false;

	/* It may have been chance, so the first pause is short: 1, 8, 64, then 512 seconds. */
	probe->retry_ns = now_ns + ((u64)NSEC_PER_SEC << (3 * probe->failures));
	probe->failures = min(probe->failures + 1, 3);
	probe->proven = 0;
	probe->strikes = STRIKES_UNPROVEN - 1;
	return true;
}

/*
 * The packet at @psn is resent because no answer has come. The peer may only be slow,
 * unless it has answered the start of the same train. Return: as above.
 */
bool rove_gso_probe_on_silence(struct rove_gso_probe *probe, u32 psn, u64 now_ns)
{
	if (psn != probe->first_psn)
		return rove_gso_probe_on_loss(probe, psn, now_ns);
	probe->in_use = false;
	probe->probed = true;
	return false;
}
