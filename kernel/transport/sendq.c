// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "compat/compiler.h"
#include "transport/report.h"
#include "transport/resend.h"
#include "transport/sendq.h"

/* A reliable QP sends the train again. For the others it is lost, and the next must wait. */
static enum rove_verdict take_back(struct rove_qp *qp, const struct rove_train *train)
{
	spin_lock(&qp->req.lock);
	rove_sender_dropped(&qp->req.sender);
	if (rove_qp_is_reliable(qp))
		rove_resend_on_local_drop(qp, train->first_psn);
	spin_unlock(&qp->req.lock);
	return ROVE_MORE;
}

enum rove_verdict rove_sendq_step(struct rove_engine *engine, struct rove_turn *turn,
				  rove_train_builder *build)
{
	struct rove_qp *qp = container_of(engine, struct rove_qp, req.engine);
	struct rove_memory memory = { .qp = qp, .pd = qp->pd, .fault = &qp->req.fault };
	enum rove_verdict verdict = ROVE_BLOCKED;
	struct rove_train train __uninitialized;

	train.packets = 0;
	spin_lock(&qp->req.lock);
	turn->now_ns = ktime_get_ns();
	/* Every verdict but idle brings the engine back, so spare the producer its doorbell. */
	rove_ring_watch(&qp->req.sq.ring);

	switch (rove_qp_state(qp)) {
	case IB_QPS_RTS:
	case IB_QPS_SQD:
		if (likely(!rove_fault_is_busy(&qp->req.fault)))
			verdict = build(qp, &memory, &train, turn);
		rove_report_if_drained(qp);
		break;
	case IB_QPS_SQE:
	case IB_QPS_ERR:
		verdict = rove_flush_sends(qp, turn);
		break;
	default:
		break;
	}
	spin_unlock(&qp->req.lock);

	rove_memory_release(&memory);
	return likely(rove_train_send(&train)) ? verdict : take_back(qp, &train);
}

/* Checking every key first means that a bad request sends nothing at all. */
static void check_keys(struct rove_memory *memory, struct rove_wqe *wqe)
{
	u32 access = rove_wqe_needs_reply(wqe) ? IB_ACCESS_LOCAL_WRITE : ROVE_ACCESS_LOCAL_READ;

	if (wqe->status == IB_WC_SUCCESS && !(wqe->wr.flags & ROVE_SEND_INLINE) &&
	    !rove_memory_check(memory, wqe->sges, wqe->length, access))
		wqe->status = IB_WC_LOC_PROT_ERR;
}

/* Return: a new request, which may have a bad status; or NULL and the *@verdict. */
struct rove_wqe *rove_sendq_fetch(struct rove_qp *qp, struct rove_memory *memory,
				  enum rove_verdict *verdict)
{
	struct rove_sq *sq = &qp->req.sq;
	struct rove_wqe *wqe;

	*verdict = ROVE_BLOCKED;
	if (rove_qp_state(qp) != IB_QPS_RTS || !rove_sq_can_fetch(sq))
		return NULL;

	wqe = rove_sq_fetch(sq);
	if (!wqe) {
		*verdict = rove_ring_unwatch(&sq->ring, sq->fetched) ? ROVE_IDLE : ROVE_MORE;
		return NULL;
	}
	if (IS_ERR(wqe)) {
		rove_qp_fail_with_event(qp, IB_EVENT_QP_FATAL);
		return NULL;
	}
	check_keys(memory, wqe);
	return wqe;
}

/* Fills in what the last packet of a SEND or WRITE takes from its request. */
void rove_sendq_describe(const struct rove_wqe *wqe, struct rove_packet *pkt)
{
	pkt->imm = wqe->wr.imm_data;
	pkt->invalidate_key = wqe->wr.invalidate_key;
	pkt->solicited = (wqe->wr.flags & ROVE_SEND_SOLICITED) &&
			 (pkt->traits & (ROVE_IS_SEND | ROVE_HAS_IMM));
}

/*
 * Puts @pkt on the train. Return: 0; -EAGAIN if it must wait for a page; or
 * -EACCES, and a bad status, if its memory has gone.
 */
int rove_sendq_load(struct rove_memory *memory, struct rove_wqe *wqe, u32 offset,
		    const struct rove_packet *pkt, struct rove_train *train)
{
	int err = 0;

	rove_train_add(train, pkt);
	if (wqe->wr.flags & ROVE_SEND_INLINE)
		rove_train_append(train, (u8 *)wqe->sges + offset, pkt->payload_len);
	else
		err = rove_memory_gather(memory, wqe->sges, offset, pkt->payload_len,
					 ROVE_ACCESS_LOCAL_READ, train);
	if (likely(!err)) {
		rove_train_seal(train);
		return 0;
	}

	rove_train_cancel(train);
	if (err != -EAGAIN)
		wqe->status = IB_WC_LOC_PROT_ERR;
	return err;
}
