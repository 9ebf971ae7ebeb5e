// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Says how full a QP's queues are, and what each waits for, to explain a program that hangs. */
#include "qp/qp.h"

static void status_of_send_queue(struct rove_qp *qp, struct rove_queue_status *status)
{
	const struct rove_sq *sq = qp->sq;
	u32 tail = rove_ring_tail(&sq->ring);

	status->capacity = sq->exact_depth ?: sq->ring.layout.depth;
	status->pending = min(tail - sq->retired, status->capacity);
	/* The provider frees a slot only when it polls its completion, or a later one. */
	if (!status->pending)
		status->waits_for = tail - sq->signalled_end >= status->capacity ? "signal" : NULL;
	else if (!rove_conn_can_send(&qp->conn))
		status->waits_for = "rts";
	else
		status->waits_for = rove_requester_waits_for(qp->req);
}

static void count_receives(const struct rove_rq *rq, struct rove_queue_status *status)
{
	status->capacity = rq->max_sge ? rq->exact_depth ?: rq->ring.layout.depth : 0;
	status->pending = rq->max_sge ? rove_rq_posted(rq) : 0;
}

/* For a QP with an SRQ, the numbers are the SRQ's. An XRC QP has none. */
static void status_of_receive_queue(struct rove_qp *qp, struct rove_queue_status *status)
{
	struct rove_srq *srq = qp->conn.srq;

	if (srq) {
		spin_lock(&srq->lock);
		count_receives(&srq->rq, status);
		spin_unlock(&srq->lock);
	} else {
		count_receives(qp->rq, status);
	}

	if (rove_conn_can_recv(&qp->conn))
		status->waits_for = rove_responder_waits_for(qp->resp, status->pending);
	else
		status->waits_for = status->pending && !srq ? "rtr" : NULL;
}

void rove_qp_query_queues(struct rove_qp *qp, struct rove_queue_status *send,
			  struct rove_queue_status *recv)
{
	rove_qp_lock(qp);
	status_of_send_queue(qp, send);
	status_of_receive_queue(qp, recv);
	rove_qp_unlock(qp);
}
