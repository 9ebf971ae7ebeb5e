/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A reliable responder's view of its PSNs. Packets beyond a hole are held, to be
 * executed in order once it fills.
 *
 * A requester that goes back N may lose its place if an ACK overtakes what it is
 * resending. So an answer jumps past held packets only if the packet that fills
 * the hole asks for one. Otherwise each is acknowledged when it comes again.
 */
#ifndef ROVE_PROTO_SEQUENCE_H
#define ROVE_PROTO_SEQUENCE_H

#include <linux/list.h>

#include "proto/psn.h"

/* The caller's copy of a packet has one of these in it. */
struct rove_held {
	struct list_head link;
	u32 psn;
};

struct rove_sequence {
	u32 expected_psn;
	bool nak_sent;		/* so say nothing more until expected_psn comes */
	bool has_gap;		/* a packet beyond expected_psn has been seen */
	u32 furthest_psn;	/* the last of those */
	struct list_head held;	/* by PSN */
	u32 filled_psn;		/* the latest hole to have released packets */
	u32 released_end;	/* one past those */
};

enum rove_answer {
	ROVE_SAY_NOTHING,
	ROVE_ACK_IT,		/* the packet in hand */
	ROVE_ACK_ALL,		/* all that has been executed */
	ROVE_NAK_HOLE,
};

void rove_sequence_start(struct rove_sequence *seq, u32 psn);
enum rove_answer rove_sequence_on_early(struct rove_sequence *seq, u32 psn);
bool rove_sequence_hold(struct rove_sequence *seq, struct rove_held *packet);
struct rove_held *rove_sequence_release(struct rove_sequence *seq, bool all);
enum rove_answer rove_sequence_on_filled(struct rove_sequence *seq, u32 psn, u32 end_psn,
					 bool asks);
enum rove_answer rove_sequence_on_duplicate(const struct rove_sequence *seq, u32 psn, bool asks);

#endif /* ROVE_PROTO_SEQUENCE_H */
