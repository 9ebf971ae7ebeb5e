// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Takes receive work requests from the QP's own queue or from an SRQ, and completes them. */
#include "responder/recvq.h"
#include "strict/watch.h"

static bool resp_has_rq(const struct rove_responder *resp)
{
	return resp->rq.max_sge;
}

/* Return: the SRQ that its receives come from, or NULL. An XRC one is found under RCU. */
static struct rove_srq *resp_srq(const struct rove_responder *resp)
{
	const struct rove_conn *conn = resp->conn;

	return conn->xrcd ? rove_srq_find(conn->port, conn->xrcd, resp->srqn) : conn->srq;
}

/* Makes the oldest request the current one, unless it has room for less than @len. */
enum rove_reason rove_resp_take_recv(struct rove_responder *resp, u32 len)
{
	enum rove_reason reason;
	struct rove_srq *srq;

	lockdep_assert_held(&resp->lock);

	if (resp->has_recv)
		return rove_recv_fits(resp->recv, len) ? ROVE_OK : ROVE_ERR_RECV_TOO_SHORT;

	if (resp_has_rq(resp)) {
		reason = rove_rq_fetch(&resp->rq, resp->recv, len);
	} else {
		srq = resp_srq(resp);
		reason = srq ? rove_srq_fetch(srq, resp->recv, len) : ROVE_ERR_NO_RECV_WQE;
	}
	resp->has_recv = !reason;
	if (!reason && unlikely(resp->recv->error))
		rove_why(&resp->conn->owner, resp->recv->error, "receive %llu has too many SGEs",
			 rove_resp_shown_id(resp));
	return reason;
}

/* For a strict QP, whose current request is about to be filled. */
void rove_resp_watch_recv(struct rove_responder *resp)
{
	struct rove_srq *srq = resp->conn->srq;

	if (resp->rq.watch) {
		rove_watch_check_receive(resp->rq.watch, &resp->conn->owner, resp->recv);
	} else if (srq && srq->rq.watch) {
		spin_lock(&srq->lock);
		rove_watch_check_receive(srq->rq.watch, &resp->conn->owner, resp->recv);
		spin_unlock(&srq->lock);
	}
}

static bool resp_retire_recv(struct rove_responder *resp, struct rove_cqe *cqe, bool solicited)
{
	struct rove_cq *cq = resp->conn->recv_cq;

	lockdep_assert_held(&resp->lock);

	resp->has_recv = false;
	cqe->wr_id = resp->recv->wr_id;
	cqe->wqe_index = resp->recv->index;
	if (!resp_has_rq(resp))
		cqe->flags |= ROVE_CQE_SRQ;
	if (resp->conn->xrcd) {
		const struct rove_srq *srq = resp_srq(resp);

		/* It may have been destroyed since the request was taken from it. */
		if (!srq)
			return false;
		cq = srq->cq;
	}
	return rove_conn_complete(resp->conn, cq, cqe, 1, solicited);
}

/* @pkt is the last of its message. After a failure, rove_resp_fail_on_bad_recv() is due. */
enum rove_reason rove_resp_complete_recv(struct rove_responder *resp, struct rove_cqe *cqe,
					 const struct rove_packet *pkt)
{
	if (rove_injects(&resp->conn->owner, ROVE_INJECT_FAIL_RECV, pkt->traits,
			 &resp->injected_status)) {
		resp->recv->error = ROVE_ERR_INJECTED;
		return ROVE_ERR_RECV_UNUSABLE;
	}
	if (pkt->traits & ROVE_HAS_IMM) {
		cqe->flags |= ROVE_CQE_IMM;
		cqe->imm_data = pkt->imm;
	} else if (pkt->traits & ROVE_HAS_IETH) {
		cqe->flags |= ROVE_CQE_INV;
		cqe->invalidated_key = pkt->invalidate_key;
	}
	return resp_retire_recv(resp, cqe, pkt->solicited) ? ROVE_OK : ROVE_ERR_CQ_OVERRUN;
}

/* Completes the current request with an error, and leaves the QP's state alone. */
void rove_resp_fail_recv(struct rove_responder *resp, enum rove_reason reason)
{
	struct rove_cqe cqe = { .opcode = IB_WC_RECV };

	rove_conn_set_error(resp->conn, &cqe, reason);
	if (reason == ROVE_ERR_INJECTED)
		cqe.status = resp->injected_status;
	rove_conn_count(resp->conn,
			reason == ROVE_ERR_FLUSHED ? ROVE_RECV_FLUSHES : ROVE_RECV_ERRORS);
	resp_retire_recv(resp, &cqe, false);
}

/* If the current request has an error, fails the QP and then it. Return: whether it had. */
bool rove_resp_fail_on_bad_recv(struct rove_responder *resp)
{
	if (!resp->has_recv || !resp->recv->error)
		return false;
	rove_conn_fail(resp->conn, resp->recv->error);
	rove_resp_fail_recv(resp, resp->recv->error);
	return true;
}

/* The requests that are still in an SRQ stay there, for its other QPs. */
static void resp_flush_srq(struct rove_responder *resp)
{
	if (resp->has_recv)
		rove_resp_fail_recv(resp, ROVE_ERR_FLUSHED);
	if (resp->conn->srq && !resp->last_wqe_reported)
		rove_conn_event(resp->conn, IB_EVENT_QP_LAST_WQE_REACHED);
	resp->last_wqe_reported = true;
}

/* In ERR: completes every request that has been posted, a batch at a time. */
enum rove_task_status rove_resp_flush(struct rove_responder *resp, struct rove_step *step)
{
	struct rove_rq *rq = &resp->rq;
	int i;

	if (!resp_has_rq(resp)) {
		resp_flush_srq(resp);
		return ROVE_TASK_IDLE;
	}

	for (i = 0; i < ROVE_FLUSH_BATCH; i++) {
		/* No packet is going to take later requests, so ask for a doorbell for them. */
		if (!rove_resp_get_recv(resp) &&
		    (rove_ring_enable_doorbell(&rq->ring,
					       rq->fetched) || !rove_resp_get_recv(resp)))
			return ROVE_TASK_IDLE;
		rove_resp_fail_recv(resp, ROVE_ERR_FLUSHED);
		rove_step_charge(step, 1, 0);
	}
	return ROVE_TASK_MORE;
}
