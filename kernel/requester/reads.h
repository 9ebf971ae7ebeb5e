/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The responses that a requester is waiting for.
 *
 * A responder sends all that it is asked for at once. To keep a long READ within the
 * congestion window, the requester asks for it in chunks, each a READ request of its
 * own. It remembers where they end, because a resent request may not reach beyond
 * the one that the responder has saved.
 */
#ifndef ROVE_REQUESTER_READS_H
#define ROVE_REQUESTER_READS_H

#include <linux/bitmap.h>

#include "proto/psn.h"

/* A responder sends a chunk in one burst, so only a long path has more than a train in one. */
#define ROVE_READ_CHUNK		64U
#define ROVE_READ_CHUNK_MAX	(ROVE_MAX_IN_FLIGHT / 8)

/* All zeros is none. The bitmaps have a bit for each PSN in flight, modulo their size. */
struct rove_reads {
	DECLARE_BITMAP(last_of_request, ROVE_MAX_IN_FLIGHT);
	DECLARE_BITMAP(placed, ROVE_MAX_IN_FLIGHT);	/* beyond a gap in the oldest READ */
	u32 placed_count;
	u32 outstanding;	/* requests that end between acked_psn and next_psn */
	u32 limit;		/* on those, for the next request */
	bool may_be_split;	/* one of them may be for only part of a READ */
	u32 overtaking_end;	/* those before this PSN may have overtaken a late request */

	u32 last_ooo_psn;	/* of the latest response that came after a gap */
	u32 furthest_psn;	/* the highest of those */
	u32 gaps_end;
	bool part_way;		/* acked_psn is inside a request, and not at the start of one */
	bool resumed;		/* the last repair asked for a request from part-way to its end */
	bool has_gaps;		/* what is missing before gaps_end is lost */
	bool discarded;		/* a response after those gaps could not be placed */
	bool gone_back;		/* for this gap, so later responses show no new loss */
	u64 mixed_until_ns;	/* nor does any response before this time */
};

static inline bool rove_reads_ends_request(const struct rove_reads *reads, u32 psn)
{
	return test_bit(psn % ROVE_MAX_IN_FLIGHT, reads->last_of_request);
}

static inline bool rove_reads_is_placed(const struct rove_reads *reads, u32 psn)
{
	return test_bit(psn % ROVE_MAX_IN_FLIGHT, reads->placed);
}

/*
 * @psn does not end its READ request. Return: how many PSNs lie between it and the one that does,
 * or fewer where the bitmap wraps.
 */
static inline u32 rove_reads_middle_after(const struct rove_reads *reads, u32 psn)
{
	u32 bit = psn % ROVE_MAX_IN_FLIGHT;

	return find_next_bit(reads->last_of_request, ROVE_MAX_IN_FLIGHT, bit) - bit - 1;
}

/* Return: the PSNs from @psn to the end of its request or, with @gap_only, of the gap. */
static inline u32 rove_reads_old_chunk(const struct rove_reads *reads, u32 psn, bool gap_only)
{
	u32 psns = 1;

	for (; psns < ROVE_READ_CHUNK_MAX && !rove_reads_ends_request(reads, psn); psns++)
		if (rove_reads_is_placed(reads, ++psn) && gap_only)
			break;
	return psns;
}

static inline void rove_reads_on_request(struct rove_reads *reads, u32 last_psn)
{
	__set_bit(last_psn % ROVE_MAX_IN_FLIGHT, reads->last_of_request);
	reads->outstanding++;
}

static inline void rove_reads_forget_gaps(struct rove_reads *reads)
{
	reads->has_gaps = false;
	reads->discarded = false;
}

/* After next_psn has moved back. Going all the way back fills every gap. */
static inline void rove_reads_rewind(struct rove_reads *reads, u32 acked_psn, u32 next_psn)
{
	if (acked_psn == next_psn)
		rove_reads_forget_gaps(reads);
	for (reads->outstanding = 0; acked_psn != next_psn; acked_psn++)
		reads->outstanding += rove_reads_ends_request(reads, acked_psn);
}

static inline void rove_reads_mark_placed(struct rove_reads *reads, u32 psn)
{
	reads->placed_count += !__test_and_set_bit(psn % ROVE_MAX_IN_FLIGHT, reads->placed);
}

/* Return: whether a response had been placed at @psn. It now counts as missing. */
static inline bool rove_reads_unplace(struct rove_reads *reads, u32 psn)
{
	if (!reads->placed_count || !__test_and_clear_bit(psn % ROVE_MAX_IN_FLIGHT, reads->placed))
		return false;
	reads->placed_count--;
	return true;
}

/*
 * The response at @psn has come. Return: the first PSN after it that has not. This also stops
 * at a response that has come early and alone, until a later one confirms it (conn/ooo.h).
 */
static inline u32 rove_reads_advance(struct rove_reads *reads, u32 psn, u32 next_psn)
{
	bool next_is_alone = unlikely(reads->placed_count) && psn + 1 == reads->furthest_psn;

	for (;;) {
		reads->part_way = !__test_and_clear_bit(psn % ROVE_MAX_IN_FLIGHT,
							reads->last_of_request);
		/* A rewind has already forgotten the requests from next_psn on. */
		if (!reads->part_way && rove_psn_before(psn, next_psn))
			reads->outstanding--;
		psn++;
		if (next_is_alone || likely(!rove_reads_unplace(reads, psn)))
			return psn;
	}
}

/*
 * Does a response to @psn show a loss? One that has leapt far ahead, alone and
 * with more to come, has more likely overtaken the others.
 */
static inline bool rove_reads_shows_loss(const struct rove_reads *reads, u32 psn, u32 acked_psn,
					 u32 highest_psn)
{
	return psn - acked_psn <= 2 || psn - reads->last_ooo_psn - 1 < 2 || psn + 1 == highest_psn;
}

#endif /* ROVE_REQUESTER_READS_H */
