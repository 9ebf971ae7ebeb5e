// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "transport/recvq.h"
#include "transport/report.h"

static bool has_own_queue(const struct rove_qp *qp)
{
	return qp->resp.rq.max_sge;
}

/* Return: the oldest request, the same one until it is completed, or NULL. */
struct rove_recv *rove_recvq_claim(struct rove_qp *qp)
{
	struct rove_responder *resp = &qp->resp;
	struct rove_srq *srq;

	if (resp->claimed)
		return resp->recv;

	if (has_own_queue(qp)) {
		resp->claimed = rove_rq_fetch(&resp->rq, resp->recv);
	} else {
		srq = rove_qp_srq(qp);
		resp->claimed = srq && rove_srq_fetch(srq, resp->recv);
	}
	return resp->claimed ? resp->recv : NULL;
}

static bool retire(struct rove_qp *qp, struct rove_cqe *cqe, bool solicited)
{
	struct rove_responder *resp = &qp->resp;
	struct rove_cq *cq = qp->recv_cq;

	lockdep_assert_held(&resp->lock);

	resp->claimed = false;
	cqe->wr_id = resp->recv->wr_id;
	cqe->wqe_index = resp->recv->index;
	if (!has_own_queue(qp))
		cqe->flags |= ROVE_CQE_SRQ;
	if (qp->xrcd) {
		const struct rove_srq *srq = rove_qp_srq(qp);

		/* It may have been destroyed since the request was claimed. */
		if (!srq)
			return false;
		cq = srq->cq;
	}
	return rove_report_completion(qp, cq, cqe, solicited);
}

/* Completes the claimed receive with @pkt, the last of its message. Return: false if lost. */
bool rove_recvq_complete(struct rove_qp *qp, struct rove_cqe *cqe, const struct rove_packet *pkt)
{
	if (pkt->traits & ROVE_HAS_IMM) {
		cqe->flags |= ROVE_CQE_IMM;
		cqe->imm_data = pkt->imm;
	} else if (pkt->traits & ROVE_HAS_IETH) {
		cqe->flags |= ROVE_CQE_INV;
		cqe->invalidated_key = pkt->invalidate_key;
	}
	return retire(qp, cqe, pkt->solicited);
}

/* Completes the claimed receive with an error, and leaves the QP's state alone. */
void rove_recvq_fail(struct rove_qp *qp, enum ib_wc_status status)
{
	struct rove_cqe cqe = { .status = status, .opcode = IB_WC_RECV };

	rove_qp_count(qp, status == IB_WC_WR_FLUSH_ERR ? ROVE_RECV_FLUSHES : ROVE_RECV_ERRORS);
	retire(qp, &cqe, false);
}

/* The other requests of a shared queue stay there, for its other QPs. */
static void flush_shared(struct rove_qp *qp)
{
	if (qp->resp.claimed)
		rove_recvq_fail(qp, IB_WC_WR_FLUSH_ERR);
	if (qp->srq && !qp->resp.last_wqe_reported)
		rove_report_event(qp, IB_EVENT_QP_LAST_WQE_REACHED);
	qp->resp.last_wqe_reported = true;
}

enum rove_verdict rove_recvq_flush(struct rove_qp *qp, struct rove_turn *turn)
{
	struct rove_rq *rq = &qp->resp.rq;
	int i;

	if (!has_own_queue(qp)) {
		flush_shared(qp);
		return ROVE_IDLE;
	}

	for (i = 0; i < ROVE_FLUSHES_A_STEP; i++) {
		/* From now on only a doorbell brings the engine back to this ring. */
		if (!rove_recvq_claim(qp) &&
		    (rove_ring_unwatch(&rq->ring, rq->fetched) || !rove_recvq_claim(qp)))
			return ROVE_IDLE;
		rove_recvq_fail(qp, IB_WC_WR_FLUSH_ERR);
		rove_turn_charge(turn, 1, 0);
	}
	return ROVE_MORE;
}

void rove_recvq_reset(struct rove_qp *qp)
{
	qp->resp.claimed = false;
	qp->resp.last_wqe_reported = false;
	rove_rq_reset(&qp->resp.rq);
}
