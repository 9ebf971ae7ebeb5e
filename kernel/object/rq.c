// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/slab.h>

#include "object/rq.h"
#include "proto/packet.h"

/* Plans the ring, which the caller then attaches. @cap is within the limits. */
int rove_rq_init(struct rove_rq *rq, size_t *region_size, const struct ib_qp_cap *cap)
{
	rq->max_sge = max(cap->max_recv_sge, 1U);
	rove_ring_plan(&rq->ring, region_size, cap->max_recv_wr,
		       sizeof(struct rove_recv_wqe) + rq->max_sge * sizeof(struct rove_sge));
	rq->recv = kmalloc(struct_size(rq->recv, sges, rq->max_sge), GFP_KERNEL_ACCOUNT);
	return rq->recv ? 0 : -ENOMEM;
}

void rove_rq_release(struct rove_rq *rq)
{
	kfree(rq->recv);
}

/* Forgets every request posted so far. */
void rove_rq_reset(struct rove_rq *rq)
{
	rq->claimed = false;
	WRITE_ONCE(rq->retired, rove_ring_tail(&rq->ring));
	rove_ring_watch(&rq->ring);
}

static void copy_request(const struct rove_rq *rq, struct rove_recv *recv)
{
	const struct rove_recv_wqe *slot = rove_ring_slot(&rq->ring, rq->retired);
	u32 i, num_sge = READ_ONCE(slot->num_sge);
	u64 capacity = 0;

	recv->wr_id = slot->wr_id;
	recv->status = IB_WC_SUCCESS;
	if (unlikely(num_sge > rq->max_sge)) {
		recv->status = IB_WC_LOC_QP_OP_ERR;
		num_sge = 0;
	}

	memcpy(recv->sges, slot + 1, num_sge * sizeof(struct rove_sge));
	barrier();	/* what follows reads the copy */
	for (i = 0; i < num_sge; i++)
		capacity += recv->sges[i].length;
	recv->capacity = min_t(u64, capacity, ROVE_MAX_MESSAGE);
	recv->filled = 0;
}

/*
 * Return: the oldest request, the same one until it is retired, or NULL. An
 * impossible tail makes the ring look empty, which harms only its producer.
 */
struct rove_recv *rove_rq_claim(struct rove_rq *rq)
{
	if (!rq->claimed) {
		u32 posted = rove_ring_tail(&rq->ring) - rq->retired;

		if (!posted || posted > rq->ring.layout.depth)
			return NULL;
		copy_request(rq, rq->recv);
		rq->claimed = true;
	}
	return rq->recv;
}
