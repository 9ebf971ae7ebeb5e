// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "object/rq.h"
#include "proto/packet.h"

/* Forgets every request posted so far. */
void rove_rq_reset(struct rove_rq *rq)
{
	rq->fetched = rove_ring_tail(&rq->ring);
	rove_ring_consume(&rq->ring, rq->fetched);
	rove_ring_disable_doorbell(&rq->ring);
}

/* Takes the oldest request, if it can hold @len bytes. @recv has room for max_sge SGEs. */
enum rove_reason rove_rq_fetch(struct rove_rq *rq, struct rove_recv *recv, u32 len)
{
	const struct rove_recv_wqe *slot = rove_ring_slot(&rq->ring, rq->fetched);
	u64 capacity = 0;
	u32 i, num_sge;

	if (!rove_rq_posted(rq))
		return ROVE_ERR_NO_RECV_WQE;

	num_sge = READ_ONCE(slot->num_sge);
	recv->wr_id = slot->wr_id;
	recv->index = rq->fetched;
	recv->error = ROVE_OK;
	if (unlikely(num_sge > rq->max_sge)) {
		recv->error = ROVE_ERR_BAD_WQE;
		num_sge = 0;
	}

	memcpy(recv->sges, slot + 1, num_sge * sizeof(struct rove_sge));
	barrier();	/* what follows reads the copy */
	for (i = 0; i < num_sge; i++)
		capacity += recv->sges[i].length;
	recv->capacity = min_t(u64, capacity, ROVE_MAX_MESSAGE);
	recv->filled = 0;
	if (unlikely(!rove_recv_fits(recv, len)))
		return ROVE_ERR_RECV_TOO_SHORT;
	rove_ring_consume(&rq->ring, ++rq->fetched);
	return ROVE_OK;
}
