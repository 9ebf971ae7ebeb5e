/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Tells a late packet from a lost one by time, as TCP's RACK does (RFC 8985), but at
 * the receiver. A hole is reported once it has lasted wait_ns. That is 0 on a path
 * that keeps order, and grows when a hole turns out to have been reported for nothing:
 *
 *  - a copy of its packet comes that cannot be the answer to the report; or
 *  - its packet then comes a second time, as that of another hole did shortly before.
 *
 * It returns to 0 after some real losses in a row, or a second with no late packet.
 * The caller supplies the time and serializes calls.
 */
#ifndef ROVE_PROTO_REORDER_H
#define ROVE_PROTO_REORDER_H

#include <linux/time64.h>
#include <linux/types.h>

/* A packet that is later than this is taken for lost, on any path. */
#define ROVE_MAX_SKEW_NS	(16 * NSEC_PER_MSEC)

/* All zeros is a path that keeps order, and has no hole. */
struct rove_reorder {
	u32 wait_ns;
	u64 late_ns;		/* when a packet was last late */
	u8 losses;		/* since then */

	u64 hole_ns;		/* since when the next packet has been missing, or 0 */
	bool reported;
	bool inconclusive;	/* its end will show neither a loss nor a late packet */

	/* A hole that was reported and filled, whose packet may yet come a second time. */
	bool has_last;
	bool last_was_late;
	u8 repeats;		/* rises if a hole's packet comes twice, and falls if not */
	u32 last_psn;
	u64 last_ns;		/* when it began */
};

bool rove_reorder_on_hole(struct rove_reorder *reorder, u64 now_ns);
void rove_reorder_on_filled(struct rove_reorder *reorder, u32 psn, bool may_be_resent, u64 now_ns);
void rove_reorder_on_duplicate(struct rove_reorder *reorder, u32 psn, bool may_be_resent,
			       u64 now_ns);

/* Is there a hole that has yet to be reported? */
static inline bool rove_reorder_is_waiting(const struct rove_reorder *reorder)
{
	return reorder->hole_ns && !reorder->reported;
}

static inline u64 rove_reorder_deadline(const struct rove_reorder *reorder)
{
	return reorder->hole_ns + reorder->wait_ns;
}

/* Is a hole still being waited for, on a path that is known to deliver some packets late? */
static inline bool rove_reorder_expects_late(const struct rove_reorder *reorder)
{
	return rove_reorder_is_waiting(reorder) && reorder->wait_ns;
}

/* The packet was not missing after all, which says nothing about the path. */
static inline void rove_reorder_cancel(struct rove_reorder *reorder)
{
	reorder->hole_ns = 0;
	reorder->reported = false;
	reorder->inconclusive = false;
}

/* Nothing is missing, but a packet is to be asked for if the peer is silent for twice the wait. */
static inline void rove_reorder_await_round_trip(struct rove_reorder *reorder, u64 now_ns)
{
	reorder->hole_ns = now_ns + reorder->wait_ns;
	reorder->inconclusive = true;
}

/* The hole is being reported, or has ceased to matter. */
static inline void rove_reorder_give_up(struct rove_reorder *reorder)
{
	reorder->inconclusive |= rove_reorder_expects_late(reorder);
	reorder->reported = reorder->hole_ns;
}

#endif /* ROVE_PROTO_REORDER_H */
