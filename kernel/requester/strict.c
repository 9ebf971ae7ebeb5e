// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * An adapter reads a request's buffer at some time between the post and the completion.
 * rove usually does so within the post, which hides a program that changes it too soon.
 * So under the "strict" setting, the doorbell only sums the buffers:
 *
 *	sq.fetched      released        summed        ring's tail
 *	    | may be sent  | waits a while | waits for its doorbell |
 *
 * and each is summed again when it completes.
 */
#include <linux/jhash.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "object/limits.h"
#include "requester/strict.h"

#define LEAST_WAIT_NS	(100 * NSEC_PER_USEC)
#define WAIT_SPREAD_NS	(900 * NSEC_PER_USEC)
/* Of each buffer, as both sums are taken with BHs off. */
#define MAX_SUMMED	SZ_1M

struct rove_strict {
	u32 summed;
	u32 released;
	u32 next_released;	/* at due_ns, unless that is 0 */
	u64 due_ns;
	u32 seed;
	struct rove_sum sums[];	/* one for each slot of the ring */
};

struct rove_strict *rove_strict_create(const struct rove_requester *req)
{
	struct rove_strict *strict = kvzalloc(struct_size(strict, sums, req->sq.ring.layout.depth),
					      GFP_KERNEL_ACCOUNT);

	if (strict)
		strict->seed = READ_ONCE(req->conn->port->settings.strict_seed);
	return strict;
}

/* A flush or a reset may have fetched past them. */
static void strict_catch_up(struct rove_strict *strict, const struct rove_sq *sq)
{
	if (strict->summed - sq->fetched > sq->ring.layout.depth)
		strict->summed = sq->fetched;
	if (strict->released - sq->fetched > strict->summed - sq->fetched)
		strict->released = sq->fetched;
}

static struct rove_sum strict_sum(struct rove_requester *req, const struct rove_send_wqe *wr,
				  const struct rove_sge *sges)
{
	u32 traits = rove_wr_kind(READ_ONCE(wr->opcode), req->sq.service).traits;
	u32 i, count = min_t(u32, READ_ONCE(wr->count), req->sq.max_sge);
	struct rove_mem mem = rove_req_mem(req);
	struct rove_sum sum = {};

	if (!(traits & (ROVE_IS_SEND | ROVE_IS_WRITE)) || (READ_ONCE(wr->flags) & ROVE_SEND_INLINE))
		return sum;
	rcu_read_lock();
	for (i = 0; i < count; i++) {
		struct rove_sge sge = sges[i];

		barrier();	/* what follows reads the copy */
		sge.length = min_t(u32, sge.length, MAX_SUMMED - sum.bytes);
		rove_mem_sum(&mem, &sge, &sum);
	}
	rove_mem_done(&mem);
	rcu_read_unlock();
	return sum;
}

/* Return: whether there was a request to sum. */
bool rove_strict_sum_next(struct rove_requester *req)
{
	struct rove_strict *strict = req->strict;
	const struct rove_ring *ring = &req->sq.ring;
	u32 posted = min(rove_ring_tail(ring) - req->sq.fetched, ring->layout.depth);
	const struct rove_send_wqe *slot;

	strict_catch_up(strict, &req->sq);
	if (strict->summed - req->sq.fetched >= posted)
		return false;
	slot = rove_ring_slot(ring, strict->summed);
	strict->sums[strict->summed++ % ring->layout.depth] =
		strict_sum(req, slot, (const void *)(slot + 1));
	return true;
}

/* Return: whether the next request is to stay in the ring for now. */
bool rove_strict_holds(struct rove_requester *req)
{
	struct rove_strict *strict = req->strict;
	u32 fetched = req->sq.fetched;
	u64 now_ns = ktime_get_ns();

	if (strict->due_ns && now_ns >= strict->due_ns) {
		strict->released = strict->next_released;
		strict->due_ns = 0;
	}
	strict_catch_up(strict, &req->sq);
	if (!strict->due_ns && strict->released != strict->summed) {
		strict->next_released = strict->summed;
		strict->due_ns = now_ns + LEAST_WAIT_NS +
				 jhash_1word(strict->released, strict->seed) % WAIT_SPREAD_NS;
	}
	return strict->released == fetched && rove_ring_tail(&req->sq.ring) != fetched;
}

/* If its time has passed, something else is holding the request back, and will wake the task. */
void rove_strict_arm_timer(const struct rove_requester *req, struct rove_step *step)
{
	if (req->strict->due_ns > step->now_ns)
		rove_step_wake_by(step, req->strict->due_ns);
}

/* The oldest request, @wqe, is about to complete. */
void rove_strict_check(struct rove_requester *req, const struct rove_wqe *wqe)
{
	struct rove_sum before = req->strict->sums[req->sq.retired % req->sq.ring.layout.depth];
	struct rove_sum now = strict_sum(req, &wqe->wr, wqe->sges);

	if (now.bytes == before.bytes && now.hash != before.hash)
		rove_why(&req->conn->owner, ROVE_ERR_BUFFER_CHANGED,
			 "the buffer of request %llu, %#llx + %u, has changed between its post and its completion",
			 wqe->wr.wr_id, wqe->sges[0].addr, wqe->length);
}
