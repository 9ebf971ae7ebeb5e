// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <net/busy_poll.h>

#include "compat/hrtimer.h"
#include "object/cq.h"
#include "sched/engine.h"

static void cq_send_event(struct rove_cq *cq)
{
	cq->unreported = 0;
	if (!xchg(&cq->ring.control->arm, 0) || !cq->ibcq.comp_handler)
		return;
	cq->events++;
	cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
}

static enum hrtimer_restart cq_moderation_timer_fn(struct hrtimer *timer)
{
	struct rove_cq *cq = container_of(timer, struct rove_cq, timer);

	spin_lock(&cq->push_lock);
	if (cq->unreported)
		cq_send_event(cq);
	spin_unlock(&cq->push_lock);
	return HRTIMER_NORESTART;
}

int rove_cq_init(struct rove_cq *cq, struct ib_ucontext *ucontext, u32 entries)
{
	spin_lock_init(&cq->push_lock);
	spin_lock_init(&cq->poll_lock);
	mutex_init(&cq->resize_lock);
	hrtimer_setup(&cq->timer, cq_moderation_timer_fn, CLOCK_MONOTONIC, HRTIMER_MODE_REL_SOFT);
	cq->buf = rove_ring_buf_create_single(ucontext, &cq->ring, entries,
					      sizeof(struct rove_cqe));
	cq->capacity = cq->strict ? entries : cq->ring.layout.depth;
	return cq->buf ? 0 : -ENOMEM;
}

/* Moves a user's CQ to its next ring. The provider neither polls nor arms it meanwhile. */
int rove_cq_resize(struct rove_cq *cq, u32 entries)
{
	struct rove_next_ring *next = &cq->next_ring;
	int err = -EINVAL;
	u32 head;

	lockdep_assert_held(&cq->resize_lock);

	spin_lock_bh(&cq->push_lock);
	head = rove_ring_head(&cq->ring);
	if (!cq->ring.flags && cq->tail - head <= min(entries, cq->ring.layout.depth)) {
		rove_ring_move(&next->ring, &cq->ring, head, cq->tail);
		WRITE_ONCE(next->ring.control->arm, READ_ONCE(cq->ring.control->arm));
		WRITE_ONCE(next->ring.control->busy_poll, cq->wants_busy_poll);
		rove_next_ring_switch(next, &cq->buf, &cq->ring);
		WRITE_ONCE(cq->capacity, cq->strict ? entries : cq->ring.layout.depth);
		err = 0;
	}
	spin_unlock_bh(&cq->push_lock);
	rove_next_ring_free(next);
	return err;
}

void rove_cq_moderate(struct rove_cq *cq, u16 count, u16 period_us)
{
	spin_lock_bh(&cq->push_lock);
	cq->event_count = count;
	cq->event_period_us = period_us;
	spin_unlock_bh(&cq->push_lock);
}

/* ib_core has destroyed the CQ's queue pairs, so nothing pushes any more. */
void rove_cq_release(struct rove_cq *cq)
{
	struct rove_ring_buf *buf = cq->buf;

	/* ib_core lists the CQ, for "rdma resource" to read, until after this returns. */
	spin_lock_bh(&cq->push_lock);
	cq->buf = NULL;
	spin_unlock_bh(&cq->push_lock);
	hrtimer_cancel(&cq->timer);
	rove_ring_kill(&cq->ring);
	rove_next_ring_free(&cq->next_ring);
	rove_ring_buf_destroy(buf);
}

static void cq_notify(struct rove_cq *cq, u32 count, bool solicited)
{
	u32 wanted = ROVE_ARM_NEXT | (solicited ? ROVE_ARM_SOLICITED : 0);

	/* Pairs with the fence after arming: we see the arm, or its next poll sees the tail. */
	smp_mb();
	if (!(READ_ONCE(cq->ring.control->arm) & wanted))
		return;

	cq->unreported += count;
	if (!cq->event_period_us || cq->unreported >= cq->event_count)
		cq_send_event(cq);
	else if (cq->unreported == count)
		hrtimer_start(&cq->timer, cq->event_period_us * NSEC_PER_USEC,
			      HRTIMER_MODE_REL_SOFT);
}

/*
 * The provider has armed a CQ that is not empty. The specification promises an event only for a
 * later completion, but Mellanox's adapters send one now, and programs have come to rely on it.
 */
void rove_cq_notify_held(struct rove_cq *cq)
{
	u32 held;

	spin_lock_bh(&cq->push_lock);
	held = cq->tail - rove_ring_head(&cq->ring);
	if (held && !cq->strict)
		cq_notify(cq, held, cq->tail - cq->solicited_tail < held);
	spin_unlock_bh(&cq->push_lock);
}

static void cq_overrun(struct rove_cq *cq)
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

/* Has the next push find the CQ full. Call with BHs off. */
void rove_cq_overrun(struct rove_cq *cq)
{
	spin_lock(&cq->push_lock);
	cq->pretends_full = true;
	spin_unlock(&cq->push_lock);
}

/*
 * Adds @count completions under one lock, with one barrier. @solicited says that one of them is
 * for a solicited message. Call with BHs off. Return: false if the CQ has failed, now or before.
 */
bool rove_cq_push(struct rove_cq *cq, struct rove_cqe *cqes, u32 count, bool solicited)
{
	struct rove_ring *ring = &cq->ring;
	u32 head, capacity, pushed = 0;

	spin_lock(&cq->push_lock);
	head = rove_ring_head(ring);
	capacity = unlikely(ring->flags || cq->pretends_full) ? 0 : cq->capacity;
	for (; pushed < count && likely(cq->tail - head < capacity); pushed++) {
		if (cq->timestamps)
			cqes[pushed].timestamp_ns = ktime_get_ns() + cq->clock_offset_ns;
		solicited |= cqes[pushed].status != IB_WC_SUCCESS;
		*(struct rove_cqe *)rove_ring_slot(ring, cq->tail++) = cqes[pushed];
	}
	if (likely(pushed)) {
		if (solicited)
			cq->solicited_tail = cq->tail;
		rove_ring_publish(ring, cq->tail);
		cq_notify(cq, pushed, solicited);
	}
	if (unlikely(pushed < count)) {
		cq->lost += count - pushed;
		cq->pretends_full = false;
		if (!ring->flags && !cq->ignores_overrun)
			cq_overrun(cq);
	}
	spin_unlock(&cq->push_lock);
	return pushed == count || cq->ignores_overrun;
}

void rove_cq_set_busy_poll(struct rove_cq *cq, bool wanted)
{
	spin_lock_bh(&cq->push_lock);
	WRITE_ONCE(cq->wants_busy_poll, wanted);
	WRITE_ONCE(cq->ring.control->busy_poll, wanted);
	spin_unlock_bh(&cq->push_lock);
}

/*
 * The calling process is spinning on the empty CQ, so it may as well do the work that it is waiting
 * for, as with SO_BUSY_POLL. Interrupts and timers still come, so nothing depends on its calls.
 */
void rove_cq_busy_poll(struct rove_cq *cq, bool allowed)
{
	u32 napi_id = READ_ONCE(cq->napi_id);

	if (!allowed || (!rove_engine_help() && !napi_id))
		rove_cq_set_busy_poll(cq, false);
#ifdef CONFIG_NET_RX_BUSY_POLL
	else if (napi_id)
		napi_busy_loop(napi_id, NULL, NULL, false, BUSY_POLL_BUDGET);
#endif
}

/* Return: 1; or if the queue is empty, 0, or -EOVERFLOW once it has overrun. */
int rove_cq_pop(struct rove_cq *cq, struct rove_cqe *cqe)
{
	struct rove_ring *ring = &cq->ring;
	u32 head = ring->control->head;

	lockdep_assert_held(&cq->poll_lock);

	if (head == rove_ring_tail(ring))
		return READ_ONCE(ring->control->flags) ? -EOVERFLOW : 0;
	*cqe = *(struct rove_cqe *)rove_ring_slot(ring, head);
	rove_ring_consume(ring, head + 1);
	return 1;
}

/* Return: whether completions are waiting, for which no event may come. */
bool rove_cq_arm(struct rove_cq *cq, enum rove_cq_arm arm)
{
	struct rove_ring_control *control = cq->ring.control;
	u32 old;

	/* A successful cmpxchg() is a full barrier, which pairs with cq_notify(). */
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
	rove_ring_consume(ring, to);
	spin_unlock_irqrestore(&cq->poll_lock, flags);
}
