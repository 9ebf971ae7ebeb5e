// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "object/cq.h"

int rove_cq_init(struct rove_cq *cq, struct ib_ucontext *ucontext, u32 entries)
{
	size_t size = 0;

	spin_lock_init(&cq->push_lock);
	spin_lock_init(&cq->poll_lock);
	rove_ring_plan(&cq->ring, &size, entries, sizeof(struct rove_cqe));
	cq->region = rove_region_create(ucontext, size);
	if (!cq->region)
		return -ENOMEM;
	rove_ring_attach(&cq->ring, cq->region->base);
	return 0;
}

/* ib_core has destroyed the CQ's queue pairs, so nothing pushes any more. */
void rove_cq_release(struct rove_cq *cq)
{
	rove_ring_kill(&cq->ring);
	rove_region_destroy(cq->region);
}

static void notify(struct rove_cq *cq, bool solicited)
{
	u32 wanted = ROVE_ARM_NEXT | (solicited ? ROVE_ARM_SOLICITED : 0);
	u32 *arm = &cq->ring.control->arm;

	/* Pairs with the fence after arming: we see the arm, or its next poll sees the tail. */
	smp_mb();
	if ((READ_ONCE(*arm) & wanted) && xchg(arm, 0) && cq->ibcq.comp_handler)
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
}

static void overrun(struct rove_cq *cq)
{
	struct ib_event event = {
		.device = cq->ibcq.device,
		.element.cq = &cq->ibcq,
		.event = IB_EVENT_CQ_ERR,
	};

	rove_ring_set_flags(&cq->ring, ROVE_RING_OVERRUN);
	if (cq->ibcq.event_handler)
		cq->ibcq.event_handler(&event, cq->ibcq.cq_context);
}

/* Call with BHs off. Return: false if the CQ has overrun, now or before. */
bool rove_cq_push(struct rove_cq *cq, const struct rove_cqe *cqe, bool solicited)
{
	struct rove_ring *ring = &cq->ring;
	bool pushed;
	u32 head;

	spin_lock(&cq->push_lock);
	/* Pairs with the consumer's release: it has finished with the slots before. */
	head = smp_load_acquire(&ring->control->head);
	if (unlikely(cq->tail - head >= ring->layout.depth) && !ring->flags)
		overrun(cq);

	pushed = !ring->flags;
	if (likely(pushed)) {
		*(struct rove_cqe *)rove_ring_slot(ring, cq->tail) = *cqe;
		rove_ring_publish(ring, ++cq->tail);
		notify(cq, solicited || cqe->status != IB_WC_SUCCESS);
	}
	spin_unlock(&cq->push_lock);
	return pushed;
}

static void set_head(struct rove_cq *cq, u32 head)
{
	/* Pairs with rove_cq_push(). */
	smp_store_release(&cq->ring.control->head, head);
}

/* Return: 1, 0 if the queue is empty, or -EOVERFLOW if it will stay so. */
int rove_cq_pop(struct rove_cq *cq, struct rove_cqe *cqe)
{
	struct rove_ring *ring = &cq->ring;
	u32 head = ring->control->head;

	lockdep_assert_held(&cq->poll_lock);

	if (head == rove_ring_tail(ring))
		return READ_ONCE(ring->control->flags) ? -EOVERFLOW : 0;
	*cqe = *(struct rove_cqe *)rove_ring_slot(ring, head);
	set_head(cq, head + 1);
	return 1;
}

/* Return: whether completions are waiting, for which no event may come. */
bool rove_cq_arm(struct rove_cq *cq, enum rove_cq_arm arm)
{
	struct rove_ring_control *control = cq->ring.control;
	u32 old;

	/* A successful cmpxchg() is a full barrier, which pairs with notify(). */
	do {
		old = READ_ONCE(control->arm);
	} while (cmpxchg(&control->arm, old, old | arm) != old);

	return READ_ONCE(control->head) != rove_ring_tail(&cq->ring);
}

/* Drops one QP's completions, by moving the others up towards the tail. */
void rove_cq_purge(struct rove_cq *cq, u64 qp_cookie)
{
	struct rove_ring *ring = &cq->ring;
	unsigned long flags;
	u32 from, to;

	spin_lock_irqsave(&cq->poll_lock, flags);
	to = rove_ring_tail(ring);
	for (from = to; from != ring->control->head; from--) {
		const struct rove_cqe *cqe = rove_ring_slot(ring, from - 1);

		if (cqe->qp_cookie != qp_cookie && to-- != from)
			*(struct rove_cqe *)rove_ring_slot(ring, to) = *cqe;
	}
	set_head(cq, to);
	spin_unlock_irqrestore(&cq->poll_lock, flags);
}
