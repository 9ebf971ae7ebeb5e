// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "transport/report.h"

#define FLUSHES_A_STEP	64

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

static bool push(struct rove_qp *qp, struct rove_cq *cq, struct rove_cqe *cqe, bool solicited)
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
		rove_count(qp->port,
			   status == IB_WC_WR_FLUSH_ERR ? ROVE_SEND_FLUSHES : ROVE_SEND_ERRORS);
	else if (!qp->signal_all && !(wqe->wr.flags & ROVE_SEND_SIGNALED))
		return;
	push(qp, qp->send_cq, &cqe, false);
}

/* Fails the oldest request, and with it the QP or, for datagrams, just its send queue. */
void rove_fail_send(struct rove_qp *qp, enum ib_wc_status status)
{
	/* The state changes first, for a program that looks once it has the completion. */
	if (qp->is_datagram)
		cmpxchg(&qp->state, IB_QPS_RTS, IB_QPS_SQE);
	else
		rove_qp_fail(qp);
	rove_complete_send(qp, status);
}

enum rove_verdict rove_flush_sends(struct rove_qp *qp, struct rove_turn *turn)
{
	struct rove_sq *sq = &qp->req.sq;
	int i;

	for (i = 0; i < FLUSHES_A_STEP; i++) {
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

static bool retire_recv(struct rove_qp *qp, struct rove_cqe *cqe, bool solicited)
{
	struct rove_rq *rq = &qp->resp.rq;

	lockdep_assert_held(&qp->resp.lock);

	cqe->wr_id = rq->recv->wr_id;
	cqe->wqe_index = rq->retired;
	rove_rq_retire(rq);
	return push(qp, qp->recv_cq, cqe, solicited);
}

/* Completes the claimed receive with @pkt, the last of its message. Return: false if lost. */
bool rove_complete_recv(struct rove_qp *qp, struct rove_cqe *cqe, const struct rove_packet *pkt)
{
	if (pkt->traits & ROVE_HAS_IMM) {
		cqe->flags |= ROVE_CQE_IMM;
		cqe->imm_data = pkt->imm;
	}
	return retire_recv(qp, cqe, pkt->solicited);
}

/* Completes the claimed receive with an error, and leaves the QP's state alone. */
void rove_fail_recv(struct rove_qp *qp, enum ib_wc_status status)
{
	struct rove_cqe cqe = { .status = status, .opcode = IB_WC_RECV };

	rove_count(qp->port, status == IB_WC_WR_FLUSH_ERR ? ROVE_RECV_FLUSHES : ROVE_RECV_ERRORS);
	retire_recv(qp, &cqe, false);
}

enum rove_verdict rove_flush_recvs(struct rove_qp *qp, struct rove_turn *turn)
{
	struct rove_rq *rq = &qp->resp.rq;
	int i;

	for (i = 0; i < FLUSHES_A_STEP; i++) {
		/* From now on only a doorbell brings the engine back to this ring. */
		if (!rove_rq_claim(rq) &&
		    (rove_ring_unwatch(&rq->ring, rq->retired) || !rove_rq_claim(rq)))
			return ROVE_IDLE;
		rove_fail_recv(qp, IB_WC_WR_FLUSH_ERR);
		rove_turn_charge(turn, 1, 0);
	}
	return ROVE_MORE;
}
