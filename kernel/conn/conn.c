// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What a QP tells its program: completions, and that it has failed. */
#include "conn/conn.h"
#include "conn/trace.h"

/* Moves the QP to ERR, and has each task flush its queue. Return: false if it was there already. */
bool rove_conn_fail(struct rove_conn *conn, enum rove_reason reason)
{
	if (xchg(&conn->state, IB_QPS_ERR) == IB_QPS_ERR)
		return false;
	WRITE_ONCE(conn->reason, reason);
	trace_rove_qp_error(conn->qpn, rove_reasons[reason].name);
	rove_task_schedule(conn->req_task, true);
	rove_task_schedule(conn->resp_task, true);
	return true;
}

/* A send error moves a UC or UD QP only to SQE, in which it still receives. */
void rove_conn_fail_sq(struct rove_conn *conn, enum rove_reason reason)
{
	WRITE_ONCE(conn->reason, reason);
	trace_rove_qp_error(conn->qpn, rove_reasons[reason].name);
	/* Not a plain store: the responder may be moving the QP to ERR. */
	if (cmpxchg(&conn->state, IB_QPS_RTS, IB_QPS_SQE) == IB_QPS_SQD)
		cmpxchg(&conn->state, IB_QPS_SQD, IB_QPS_SQE);
}

static u32 conn_traits_of(const struct rove_cqe *cqe)
{
	switch (cqe->opcode) {
	case IB_WC_SEND:
	case IB_WC_RECV:
		return ROVE_IS_SEND;
	case IB_WC_RDMA_WRITE:
	case IB_WC_RECV_RDMA_WITH_IMM:
		return ROVE_IS_WRITE;
	case IB_WC_RDMA_READ:
		return ROVE_IS_READ;
	case IB_WC_COMP_SWAP:
	case IB_WC_FETCH_ADD:
		return ROVE_IS_ATOMIC;
	default:
		return 0;
	}
}

/* While there are rules for faults, @count is 1. Return: false if the CQ has overrun. */
bool rove_conn_complete(struct rove_conn *conn, struct rove_cq *cq, struct rove_cqe *cqes,
			u32 count, bool solicited)
{
	u32 i, napi_id = READ_ONCE(conn->napi_id);

	if (napi_id && rove_conn_may_busy_poll(conn))
		rove_cq_invite_busy_poll(cq, napi_id);
	for (i = 0; i < count; i++) {
		cqes[i].qp_cookie = conn->cookie;
		cqes[i].qpn = conn->qpn;
	}
	if (rove_rules_in_use(&conn->port->rules) &&
	    rove_injects(&conn->owner, ROVE_INJECT_CQ_OVERRUN, conn_traits_of(cqes), NULL))
		rove_cq_overrun(cq);
	if (likely(rove_cq_push(cq, cqes, count, solicited)))
		return true;
	rove_why(&conn->owner, ROVE_ERR_CQ_OVERRUN,
		 "a completion has found its CQ of %u entries full", rove_cq_capacity(cq));
	rove_conn_fail_with_event(conn, ROVE_ERR_CQ_OVERRUN, IB_EVENT_QP_FATAL);
	return false;
}
