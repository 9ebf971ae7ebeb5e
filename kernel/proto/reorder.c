// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/minmax.h>
#include <linux/time64.h>

#include "proto/psn.h"
#include "proto/reorder.h"

#define MARGIN_NS		(50 * NSEC_PER_USEC)
#define FORGET_NS		NSEC_PER_SEC
#define LOSSES_TO_FORGET	4
/*
 * A packet also comes twice when the ACK for its repair is lost, but seldom. So a hole whose packet
 * comes twice counts for several whose packet does not, and it takes two such in a short while.
 */
#define REPEAT_WEIGHT		4
#define REPEATS_TO_LEARN	(REPEAT_WEIGHT + 1)
#define MAX_REPEATS		(2 * REPEAT_WEIGHT)

static void reorder_on_late(struct rove_reorder *reorder, u32 wait_ns, u64 now_ns)
{
	reorder->wait_ns = max(reorder->wait_ns, wait_ns);
	reorder->late_ns = now_ns;
	reorder->losses = 0;
}

static void reorder_learn(struct rove_reorder *reorder, u64 now_ns)
{
	u64 wait_ns = (now_ns - reorder->last_ns) * 3 / 2 + MARGIN_NS;

	reorder_on_late(reorder, min_t(u64, wait_ns, ROVE_MAX_SKEW_NS), now_ns);
}

/*
 * A packet is still missing, and later ones have come.
 * Return: whether to wait until rove_reorder_deadline(). If not, report it now.
 */
bool rove_reorder_on_hole(struct rove_reorder *reorder, u64 now_ns)
{
	if (!reorder->hole_ns) {
		reorder->hole_ns = now_ns;
		if (now_ns - reorder->late_ns >= FORGET_NS)
			reorder->wait_ns = 0;
	}
	reorder->reported |= now_ns >= rove_reorder_deadline(reorder);
	return !reorder->reported;
}

/* The missing packet has come. Call only if there is a hole. */
void rove_reorder_on_filled(struct rove_reorder *reorder, u32 psn, bool may_be_resent, u64 now_ns)
{
	bool reported = reorder->reported, inconclusive = reorder->inconclusive;
	u64 hole_ns = reorder->hole_ns;

	rove_reorder_cancel(reorder);
	if (inconclusive)
		return;
	/* Even if it came in time it may be a probe, unless any packet of this peer's may be. */
	if (!may_be_resent)
		reorder_on_late(reorder, 0, now_ns);
	else if ((reported || reorder->repeats < REPEATS_TO_LEARN) &&
		 ++reorder->losses >= LOSSES_TO_FORGET)
		reorder->wait_ns = 0;
	if (!reported)
		return;

	/* A repair may overtake the late packet, so an earlier hole's is given time to come. */
	if (may_be_resent && reorder->has_last) {
		if (now_ns - reorder->last_ns < ROVE_MAX_SKEW_NS)
			return;
		reorder->repeats -= !!reorder->repeats;
	}
	reorder->has_last = true;
	reorder->last_was_late = !may_be_resent;
	reorder->last_psn = psn;
	reorder->last_ns = hole_ns;
	if (!may_be_resent)
		reorder_learn(reorder, now_ns);
}

/* Call only if has_last. */
void rove_reorder_on_duplicate(struct rove_reorder *reorder, u32 psn, bool may_be_resent,
			       u64 now_ns)
{
	if (rove_psn_before(psn, reorder->last_psn))
		return;
	reorder->has_last = false;
	if (psn != reorder->last_psn) {
		/* The peer went back N, and so it did resend the packet that seemed to be late. */
		if (reorder->last_was_late)
			reorder->wait_ns = 0;
		reorder->repeats -= !!reorder->repeats;
	} else if (!reorder->last_was_late) {
		reorder->repeats = min(reorder->repeats + REPEAT_WEIGHT, MAX_REPEATS);
		if (!may_be_resent || reorder->repeats >= REPEATS_TO_LEARN)
			reorder_learn(reorder, now_ns);
	}
}
