// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * An adapter may begin a request at any time after its post. rove usually does so within the post,
 * which hides a program that touches the buffer too soon, or relies on an order between QPs. So a
 * strict QP keeps each request in its ring for a time of its own, and they leave in order.
 *
 * Now and then a request that is posted to an empty queue is kept for so long that its program may
 * give up on it. That happens ever more rarely, so it adds little to a long test.
 *
 * A stream would spend most of its time in these waits. So once a queue has been given much data
 * without becoming empty, its requests are kept only while few are pending, and never for long.
 */
#include <linux/sizes.h>
#include <linux/slab.h>

#include "object/port.h"
#include "proto/packet.h"
#include "strict/dice.h"
#include "strict/hold.h"
#include "strict/watch.h"

#define LEAST_NS	(100 * NSEC_PER_USEC)
#define SPREAD_NS	(900 * NSEC_PER_USEC)
/* One hold in so many is stretched, so that it also outlasts the next post of a slow program. */
#define STRETCH_EVERY	8
#define STRETCH		5
/* Long holds take turns among LONG_EARLY ranges of this width, so that a short test has each. */
#define LONG_LEAST_MS	40
#define LONG_RANGE_MS	60
/* One in so many is kept for long, until there have been LONG_EARLY. Then one in each doubling. */
#define LONG_EVERY	12U
#define LONG_EARLY	5
/* A burst of so many requests and bytes is a stream. */
#define STREAM_REQUESTS	16
#define STREAM_BYTES	SZ_1M
#define STREAM_KEPT	4

struct hold {
	u64 wr_id;
	u64 posted_ns;
	u32 held_ns;
	u32 number;		/* among the posts to all strict QPs */
};

/* The requests that have been posted since the queue was last empty. */
struct burst {
	u32 first;
	u32 requests;		/* these two stop counting once it is a stream */
	u32 bytes;
};

struct rove_holds {
	const struct rove_owner *owner;
	struct rove_sq *sq;
	struct rove_watch *watch;
	u64 due_ns;		/* of the request that is being kept, or 0; the requester's lock */

	/* Written under the watch's post_lock. */
	struct rove_dice dice;
	struct burst burst;
	u32 timed;		/* the requests before this one have their times */
	struct hold times[];	/* one for each slot of the ring */
};

static atomic_t posts;

/* The latest post among the requests that have left their queues. It is a hint, with no lock. */
static struct {
	u32 number;
	const struct pid *pid;	/* is only compared */
	u32 qpn;
} newest;

struct rove_holds *rove_holds_create(const struct rove_owner *owner, const struct ib_pd *pd,
				     struct rove_sq *sq, u32 seed)
{
	struct rove_holds *holds = kvzalloc(struct_size(holds, times, sq->ring.layout.depth),
					    GFP_KERNEL_ACCOUNT);

	if (!holds)
		return NULL;
	holds->owner = owner;
	holds->sq = sq;
	holds->dice.seed = seed;
	holds->watch = rove_watch_create(owner->port, pd, &sq->ring, sq->max_sge);
	if (holds->watch)
		return holds;
	kvfree(holds);
	return NULL;
}

/* @holds may be NULL. */
void rove_holds_free(struct rove_holds *holds)
{
	if (holds)
		kvfree(holds->watch);
	kvfree(holds);
}

/* Return: for how long to keep a request with these @traits, if that is to be long; or else 0. */
static u32 holds_choose_long(struct rove_holds *holds, u32 traits)
{
	enum rove_choice choice = traits & ROVE_NEEDS_REPLY ? ROVE_CHOICE_LONG_READ :
				  traits & ROVE_IS_WRITE ? ROVE_CHOICE_LONG_WRITE :
							   ROVE_CHOICE_LONG_SEND;
	u32 count = holds->dice.rolls[choice]++;
	u32 span = count < LONG_EARLY * LONG_EVERY ? LONG_EVERY : rounddown_pow_of_two(count);
	u32 roll = rove_dice_at(&holds->dice, choice, count - count % span);
	u32 range = (holds->dice.seed % LONG_EARLY + count / LONG_EVERY) % LONG_EARLY;

	if (count % span != roll % span)
		return 0;
	return (LONG_LEAST_MS + range * LONG_RANGE_MS + roll / span % LONG_RANGE_MS) *
	       NSEC_PER_MSEC;
}

static bool burst_is_stream(const struct burst *burst)
{
	return burst->requests == STREAM_REQUESTS && burst->bytes == STREAM_BYTES;
}

/* Return: for how long to keep request @index, which has these @traits and so many @bytes. */
static u32 holds_choose(struct rove_holds *holds, u32 index, u32 traits, u32 bytes)
{
	u32 roll = rove_dice_roll(&holds->dice, ROVE_CHOICE_HOLD);
	u32 held_ns = (LEAST_NS + roll / STRETCH_EVERY % SPREAD_NS) *
		      (roll % STRETCH_EVERY ? 1 : STRETCH);
	u32 earlier = index - rove_ring_head(&holds->sq->ring);
	struct burst *burst = &holds->burst;

	if (!earlier) {
		*burst = (struct burst){ index, 1, min_t(u32, bytes, STREAM_BYTES) };
		return holds_choose_long(holds, traits) ?: held_ns;
	}
	if (!burst_is_stream(burst)) {
		burst->requests = min_t(u32, burst->requests + 1, STREAM_REQUESTS);
		burst->bytes = min_t(u32, burst->bytes + bytes, STREAM_BYTES);
		if (burst_is_stream(burst) && index - burst->first == earlier)
			WRITE_ONCE(holds->times[burst->first % holds->watch->depth].held_ns, 0);
	}
	return burst_is_stream(burst) && earlier >= STREAM_KEPT ? 0 : held_ns;
}

/* Call in process context. It takes no more than a ring's worth, however fast they come. */
void rove_holds_on_doorbell(struct rove_holds *holds)
{
	struct rove_watch *watch = holds->watch;
	const struct rove_sq *sq = holds->sq;
	const struct rove_send_wqe *slot;
	u32 left;

	mutex_lock(&watch->post_lock);
	for (left = watch->depth; left && (slot = rove_watch_next(watch)); left--) {
		u32 traits = rove_wr_kind(READ_ONCE(slot->opcode), sq->service).traits;
		bool has_sges = !(traits & ROVE_IS_LOCAL) &&
				!(READ_ONCE(slot->flags) & ROVE_SEND_INLINE);
		u32 index = watch->posted;
		u32 bytes = rove_watch_mark(watch, (const void *)(slot + 1),
					    has_sges ? READ_ONCE(slot->count) : 0,
					    holds->owner->qpn);

		holds->times[index % watch->depth] = (struct hold){
			.wr_id = READ_ONCE(slot->wr_id),
			.posted_ns = ktime_get_ns(),
			.held_ns = holds_choose(holds, index, traits, bytes),
			.number = atomic_inc_return(&posts),
		};
		/* Pairs with rove_holds_keep_next(). */
		smp_store_release(&holds->timed, watch->posted);
	}
	mutex_unlock(&watch->post_lock);
}

/* Return: whether the next request is to stay in the ring for now. */
bool rove_holds_keep_next(struct rove_holds *holds)
{
	const struct rove_sq *sq = holds->sq;
	const struct hold *hold = &holds->times[sq->fetched % holds->watch->depth];
	/* Pairs with rove_holds_on_doorbell(). A flush or a reset may have fetched past it. */
	u32 timed = smp_load_acquire(&holds->timed) - sq->fetched;
	u64 due_ns;

	holds->due_ns = 0;
	if (!timed || timed > holds->watch->depth)
		return rove_ring_tail(&sq->ring) != sq->fetched;
	due_ns = hold->posted_ns + READ_ONCE(hold->held_ns);
	if (ktime_get_ns() < due_ns)
		holds->due_ns = due_ns;
	return holds->due_ns;
}

/* If its time has passed, something else is holding the request back, and will wake the task. */
void rove_holds_arm_timer(const struct rove_holds *holds, struct rove_step *step)
{
	if (holds->due_ns > step->now_ns)
		rove_step_wake_by(step, holds->due_ns);
}

static bool hold_is_overtaken(const struct hold *hold)
{
	return (s32)(hold->number - READ_ONCE(newest.number)) < 0;
}

/* A request is kept no longer, after @held_ns. Tells the journal what its program may have seen. */
static void holds_note_hold(const struct rove_holds *holds, const struct hold *hold, u32 held_ns)
{
	const struct rove_owner *owner = holds->owner;

	if (held_ns >= LONG_LEAST_MS * NSEC_PER_MSEC)
		rove_why(owner, ROVE_FREE_LONG_HOLD, "request %llu has been held back for %u ms",
			 hold->wr_id, held_ns / (u32)NSEC_PER_MSEC);
	if (hold_is_overtaken(hold) && READ_ONCE(newest.pid) == owner->pid &&
	    READ_ONCE(newest.qpn) != owner->qpn)
		rove_why(owner, ROVE_FREE_QP_ORDER,
			 "request %llu has been overtaken by one that was posted later, to another QP",
			 hold->wr_id);
}

static void holds_note_order(const struct rove_holds *holds)
{
	const struct hold *hold = &holds->times[(holds->sq->fetched - 1) % holds->watch->depth];

	holds_note_hold(holds, hold, hold->held_ns);
	if (!hold_is_overtaken(hold)) {
		WRITE_ONCE(newest.number, hold->number);
		WRITE_ONCE(newest.pid, holds->owner->pid);
		WRITE_ONCE(newest.qpn, holds->owner->qpn);
	}
}

/*
 * The QP is being flushed, reset or destroyed. A program often does that because of the very
 * request that is being kept, so the journal must hear of that request although it never leaves.
 */
void rove_holds_on_abandon(struct rove_holds *holds)
{
	const struct hold *hold = &holds->times[holds->sq->fetched % holds->watch->depth];

	if (holds->due_ns)
		holds_note_hold(holds, hold,
				min_t(u64, ktime_get_ns() - hold->posted_ns, hold->held_ns));
	holds->due_ns = 0;
}

static bool wqes_overlap(const struct rove_wqe *a, const struct rove_wqe *b)
{
	const struct rove_sge *one, *other;

	for (one = a->sges; one < a->sges + a->wr.count; one++)
		for (other = b->sges; other < b->sges + b->wr.count; other++)
			if (one->addr < other->addr + other->length &&
			    other->addr < one->addr + one->length)
				return true;
	return false;
}

static bool wqe_has_buffer(const struct rove_wqe *wqe)
{
	return !wqe->error && !(wqe->wr.flags & ROVE_SEND_INLINE) &&
	       !(wqe->kind.traits & ROVE_IS_LOCAL);
}

/* Looks no further back than a QP can have READs under way. */
static void holds_note_early_source(const struct rove_holds *holds, const struct rove_wqe *wqe)
{
	const struct rove_sq *sq = holds->sq;
	u32 back;

	if (!wqe_has_buffer(wqe) || (wqe->kind.traits & ROVE_NEEDS_REPLY) ||
	    (wqe->wr.flags & ROVE_SEND_FENCE))
		return;
	for (back = 2; back <= min_t(u32, sq->fetched - sq->retired, ROVE_MAX_RD_ATOMIC); back++) {
		const struct rove_wqe *read = rove_sq_wqe(sq, sq->fetched - back);

		if ((read->kind.traits & ROVE_NEEDS_REPLY) && wqe_has_buffer(read) &&
		    wqes_overlap(read, wqe))
			rove_why(holds->owner, ROVE_FREE_EARLY_SOURCE,
				 "request %llu has taken its data from a buffer that request %llu had yet to fill",
				 wqe->wr.wr_id, read->wr.wr_id);
	}
}

/* @wqe has just left the ring. Tells the journal of any order that the program may not expect. */
void rove_holds_on_fetch(struct rove_holds *holds, const struct rove_wqe *wqe)
{
	holds_note_order(holds);
	holds_note_early_source(holds, wqe);
}

/* The oldest request is about to complete, or to have a response placed. */
void rove_holds_check_oldest(struct rove_holds *holds)
{
	const struct rove_wqe *wqe = rove_sq_oldest(holds->sq);

	if (wqe_has_buffer(wqe) &&
	    rove_watch_has_changed(holds->watch, holds->sq->retired, wqe->sges, wqe->length))
		rove_why(holds->owner, ROVE_ERR_BUFFER_CHANGED,
			 "the buffer of request %llu, %#llx + %u, has changed between its post and its completion",
			 wqe->wr.wr_id, wqe->sges[0].addr, wqe->length);
}
