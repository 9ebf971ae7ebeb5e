// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "transport/report.h"

void rove_report_event(struct rove_qp *qp, enum ib_event_type type)
{
	struct ib_qp *ibqp = qp->ibqp;
	struct ib_event event = {
		.device = ibqp->device,
		.element.qp = ibqp,
		.event = type,
	};

	if (ibqp->event_handler)
		ibqp->event_handler(&event, ibqp->qp_context);
}

/* Return: whether the QP had not failed before. Each engine then flushes its queue. */
static bool enter_error(struct rove_qp *qp)
{
	if (xchg(&qp->state, IB_QPS_ERR) == IB_QPS_ERR)
		return false;
	rove_engine_kick(&qp->req.engine);
	rove_engine_kick(&qp->resp.engine);
	return true;
}

/* For an error that a completion reports. */
void rove_qp_fail(struct rove_qp *qp)
{
	enter_error(qp);
}

/* For one that none does. */
void rove_qp_fail_with_event(struct rove_qp *qp, enum ib_event_type type)
{
	if (enter_error(qp))
		rove_report_event(qp, type);
}

/* Return: false if the CQ has overrun, which fails the QP. */
bool rove_report_completion(struct rove_qp *qp, struct rove_cq *cq, struct rove_cqe *cqe,
			    bool solicited)
{
	cqe->qp_cookie = qp->cookie;
	cqe->qpn = qp->qpn;
	if (likely(rove_cq_push(cq, cqe, solicited)))
		return true;
	rove_qp_fail_with_event(qp, IB_EVENT_QP_FATAL);
	return false;
}

/* Retires the oldest request. An error is reported even if it is unsignalled. */
void rove_complete_send(struct rove_qp *qp, enum ib_wc_status status)
{
	struct rove_sq *sq = &qp->req.sq;
	const struct rove_wqe *wqe = rove_sq_oldest(sq);
	struct rove_cqe cqe = {
		.wr_id = wqe->wr.wr_id,
		.wqe_index = sq->retired,
		.byte_len = wqe->length,
		.status = status,
		.opcode = wqe->kind.wc_opcode,
	};

	lockdep_assert_held(&qp->req.lock);

	rove_sq_retire(sq);
	if (unlikely(status != IB_WC_SUCCESS))
		rove_qp_count(qp,
			      status == IB_WC_WR_FLUSH_ERR ? ROVE_SEND_FLUSHES : ROVE_SEND_ERRORS);
	else if (!qp->signal_all && !(wqe->wr.flags & ROVE_SEND_SIGNALED))
		return;
	rove_report_completion(qp, qp->send_cq, &cqe, false);
}

/* Fails the oldest request, and with it the QP or, if unreliable, just its send queue. */
void rove_fail_send(struct rove_qp *qp, enum ib_wc_status status)
{
	/* The state changes first, for a program that looks once it has the completion. */
	if (rove_qp_is_reliable(qp))
		rove_qp_fail(qp);
	else if (cmpxchg(&qp->state, IB_QPS_RTS, IB_QPS_SQE) == IB_QPS_SQD)
		cmpxchg(&qp->state, IB_QPS_SQD, IB_QPS_SQE);
	rove_complete_send(qp, status);
}

enum rove_verdict rove_flush_sends(struct rove_qp *qp, struct rove_turn *turn)
{
	struct rove_sq *sq = &qp->req.sq;
	int i;

	for (i = 0; i < ROVE_FLUSHES_A_STEP; i++) {
		const struct rove_wqe *wqe = rove_sq_oldest(sq) ?: rove_sq_fetch(sq);

		if (IS_ERR_OR_NULL(wqe))
			return rove_ring_unwatch(&sq->ring, sq->fetched) || wqe ? ROVE_IDLE :
										  ROVE_MORE;
		rove_complete_send(qp, IB_WC_WR_FLUSH_ERR);
		rove_turn_charge(turn, 1, 0);
	}
	return ROVE_MORE;
}

void rove_report_if_drained(struct rove_qp *qp)
{
	if (unlikely(qp->req.drain_event_due) && !rove_sq_oldest(&qp->req.sq)) {
		qp->req.drain_event_due = false;
		rove_report_event(qp, IB_EVENT_SQ_DRAINED);
	}
}
