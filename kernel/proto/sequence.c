// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "proto/sequence.h"
#include "proto/window.h"

/* Nothing may be held. */
void rove_sequence_start(struct rove_sequence *seq, u32 psn)
{
	*seq = (struct rove_sequence){ .expected_psn = psn };
	INIT_LIST_HEAD(&seq->held);
}

/* For a packet beyond expected_psn, whether it is held or not. */
enum rove_answer rove_sequence_on_early(struct rove_sequence *seq, u32 psn)
{
	if (!seq->has_gap || rove_psn_before(seq->furthest_psn, psn))
		seq->furthest_psn = psn;
	seq->has_gap = true;
	if (seq->nak_sent)
		return ROVE_SAY_NOTHING;
	seq->nak_sent = true;
	return ROVE_NAK_HOLE;
}

/* Return: false if that PSN is held already. */
bool rove_sequence_hold(struct rove_sequence *seq, struct rove_held *packet)
{
	struct list_head *place = &seq->held;
	struct rove_held *other;

	list_for_each_entry_reverse(other, &seq->held, link) {
		if (other->psn == packet->psn)
			return false;
		if (rove_psn_before(other->psn, packet->psn))
			break;
		place = &other->link;
	}
	list_add_tail(&packet->link, place);
	return true;
}

/* Return: the first held packet, if its turn has come or gone, or with @all in any case. */
struct rove_held *rove_sequence_release(struct rove_sequence *seq, bool all)
{
	struct rove_held *first = list_first_entry_or_null(&seq->held, struct rove_held, link);

	if (!first || (!all && rove_psn_before(seq->expected_psn, first->psn)))
		return NULL;
	list_del(&first->link);
	return first;
}

/* The packet from @psn to @end_psn, and all that it released, have been executed. */
enum rove_answer rove_sequence_on_filled(struct rove_sequence *seq, u32 psn, u32 end_psn, bool asks)
{
	bool released = seq->expected_psn != end_psn;

	if (released) {
		seq->filled_psn = psn;
		seq->released_end = seq->expected_psn;
	}
	seq->has_gap = !rove_psn_before(seq->furthest_psn, seq->expected_psn);
	if (!asks)
		return ROVE_SAY_NOTHING;

	/* With nothing held, a plain ACK has the requester go back N, which is then right. */
	seq->nak_sent = seq->has_gap && (released || !list_empty(&seq->held));
	return seq->nak_sent ? ROVE_NAK_HOLE : ROVE_ACK_ALL;
}

/* For a duplicate SEND or WRITE packet. */
enum rove_answer rove_sequence_on_duplicate(const struct rove_sequence *seq, u32 psn, bool asks)
{
	if (seq->released_end == seq->filled_psn ||
	    !rove_psn_within(psn, seq->filled_psn - ROVE_WINDOW_MAX, seq->released_end))
		return ROVE_ACK_ALL;
	/* Once rxe has gone back it ignores every NAK until it has had an ACK, so give it one. */
	if (!asks && psn != seq->filled_psn + 1)
		return ROVE_SAY_NOTHING;
	return rove_psn_before(seq->filled_psn, psn) ? ROVE_ACK_IT : ROVE_ACK_ALL;
}
