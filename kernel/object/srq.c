// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "object/srq.h"

/* @init has been checked. @ucontext is NULL for a kernel client. */
int rove_srq_init(struct rove_srq *srq, struct rove_port *port, struct ib_ucontext *ucontext,
		  const struct ib_srq_init_attr *init)
{
	int err;

	spin_lock_init(&srq->lock);
	spin_lock_init(&srq->post_lock);
	mutex_init(&srq->resize_lock);
	srq->pd = srq->ibsrq.pd;
	srq->rq.max_sge = max(init->attr.max_sge, 1U);
	srq->buf = rove_ring_buf_create_single(ucontext, &srq->rq.ring, init->attr.max_wr,
					       rove_rq_stride(srq->rq.max_sge));
	if (!srq->buf)
		return -ENOMEM;
	if (init->srq_type != IB_SRQT_XRC)
		return 0;

	srq->xrcd = init->ext.xrc.xrcd;
	srq->cq = to_rove_cq(init->ext.cq);
	err = rove_table_reserve(&port->xrc_srqs, &srq->srqn, GFP_KERNEL);
	if (err)
		rove_ring_buf_destroy(srq->buf);
	else
		rove_table_publish(&port->xrc_srqs, srq->srqn, srq);
	return err;
}

/* ib_core has destroyed the QPs that were made on it, but an XRC QP may be using it under RCU. */
void rove_srq_release(struct rove_srq *srq, struct rove_port *port)
{
	if (srq->xrcd) {
		rove_table_remove(&port->xrc_srqs, srq->srqn);
		/* Expedited, as a process that exits may have thousands of them. */
		synchronize_rcu_expedited();
	}
	rove_ring_kill(&srq->rq.ring);
	rove_next_ring_free(&srq->next_ring);
	rove_ring_buf_destroy(srq->buf);
	kvfree(srq->rq.watch);
}

/* Moves a user's SRQ to its next ring. The provider does not post meanwhile. */
int rove_srq_resize(struct rove_srq *srq, u32 entries)
{
	struct rove_next_ring *next = &srq->next_ring;
	struct rove_rq *rq = &srq->rq;
	int err = -EINVAL;
	u32 posted;

	lockdep_assert_held(&srq->resize_lock);

	spin_lock_bh(&srq->lock);
	posted = rove_rq_posted(rq);
	if (posted <= entries) {
		rove_ring_move(&next->ring, &rq->ring, rq->fetched, rq->fetched + posted);
		rove_next_ring_switch(next, &srq->buf, &rq->ring);
		rq->exact_depth = 0;
		rq->ring.control->strict = !!rq->watch;
		err = 0;
	}
	spin_unlock_bh(&srq->lock);
	rove_next_ring_free(next);
	return err;
}

void rove_srq_set_limit(struct rove_srq *srq, u32 limit)
{
	spin_lock_bh(&srq->lock);
	srq->limit = limit;
	spin_unlock_bh(&srq->lock);
}

void rove_srq_query(struct rove_srq *srq, struct ib_srq_attr *attr)
{
	spin_lock_bh(&srq->lock);
	attr->max_wr = srq->rq.exact_depth ?: srq->rq.ring.layout.depth;
	attr->max_sge = srq->rq.max_sge;
	attr->srq_limit = srq->limit;
	spin_unlock_bh(&srq->lock);
}

static void srq_limit_event(struct ib_srq *ibsrq)
{
	struct ib_event event = {
		.device = ibsrq->device,
		.element.srq = ibsrq,
		.event = IB_EVENT_SRQ_LIMIT_REACHED,
	};

	if (ibsrq->event_handler)
		ibsrq->event_handler(&event, ibsrq->srq_context);
}

/* As rove_rq_fetch(). Call with BHs off. */
enum rove_reason rove_srq_fetch(struct rove_srq *srq, struct rove_recv *recv, u32 len)
{
	enum rove_reason reason;
	bool low;

	spin_lock(&srq->lock);
	reason = rove_rq_fetch(&srq->rq, recv, len);
	low = !reason && srq->limit && rove_rq_posted(&srq->rq) < srq->limit;
	if (low)
		srq->limit = 0;
	spin_unlock(&srq->lock);

	if (unlikely(low))
		srq_limit_event(&srq->ibsrq);
	return reason;
}
