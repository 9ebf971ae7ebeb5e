// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "object/mr.h"
#include "object/mw.h"
#include "proto/psn.h"
#include "proto/timing.h"
#include "transport/completer.h"
#include "transport/report.h"
#include "transport/requester.h"
#include "transport/sendq.h"

/* On the way to RTS, with both locks held. */
void rove_requester_start(struct rove_qp *qp, u32 psn)
{
	struct rove_requester *req = &qp->req;

	req->sending = req->sq.fetched;
	req->acked_psn = psn;
	req->next_psn = psn;
	req->highest_psn = psn;
	req->unrequested = 0;
	req->reads = 0;
	if (qp->service != ROVE_SERVICE_UD)
		rove_window_init(&req->window, qp->mtu);
	rove_completer_restart(qp);
}

static u32 in_flight(const struct rove_requester *req)
{
	return req->next_psn - req->acked_psn;
}

static bool window_admits(const struct rove_requester *req, u32 psns)
{
	if (unlikely(req->rnr_probing))
		return !in_flight(req);
	return rove_window_admits(&req->window, in_flight(req), psns);
}

/* Return: the request that next_psn is in; or NULL and the *@verdict. */
static struct rove_wqe *current_wqe(struct rove_qp *qp, struct rove_memory *memory,
				    enum rove_verdict *verdict)
{
	struct rove_requester *req = &qp->req;
	struct rove_wqe *wqe;

	if (req->sending != req->sq.fetched)
		return rove_sq_wqe(&req->sq, req->sending);

	wqe = rove_sendq_fetch(qp, memory, verdict);
	if (wqe) {
		wqe->first_psn = req->next_psn;
		wqe->end_psn = req->next_psn;
		if (!(wqe->kind.traits & ROVE_IS_LOCAL))
			wqe->end_psn += rove_psn_count(wqe->length, qp->mtu);
	}
	return wqe;
}

/* The PSNs that the next packet of @wqe takes: one, but for a READ. */
static u32 psns_of_next(const struct rove_requester *req, const struct rove_wqe *wqe)
{
	return wqe->kind.traits & ROVE_IS_READ ?
	       rove_read_chunk_end(wqe, req->next_psn) - req->next_psn : 1;
}

static bool must_wait(const struct rove_qp *qp, const struct rove_wqe *wqe, u32 psns)
{
	const struct rove_requester *req = &qp->req;

	if (req->reads) {
		if ((wqe->wr.flags & ROVE_SEND_FENCE) && req->next_psn == wqe->first_psn)
			return true;
		if (rove_wqe_needs_reply(wqe) && req->reads >= qp->max_rd_atomic)
			return true;
	}
	return !window_admits(req, psns);
}

static void describe_data(const struct rove_qp *qp, const struct rove_wqe *wqe, u32 offset,
			  struct rove_packet *pkt)
{
	const struct rove_requester *req = &qp->req;
	bool last = req->next_psn + 1 == wqe->end_psn;
	u8 opcode = qp->service | rove_data_operation(wqe->kind.traits, !offset, last);

	rove_packet_init(pkt, opcode, qp->dest_qpn, req->next_psn,
			 last ? wqe->length - offset : qp->mtu);
	pkt->dma_len = wqe->length;
	if (last)
		rove_sendq_describe(wqe, pkt);
	if (qp->service == ROVE_SERVICE_UC)
		return;
	/* A responder may stay silent unless asked, so ask well before the window closes. */
	pkt->ack_request = last || req->rnr_probing ||
			   req->unrequested + 1 >= req->window.packets / 4 ||
			   in_flight(req) + 1 >= req->window.packets;
}

static void describe(const struct rove_qp *qp, const struct rove_wqe *wqe, u32 offset, u32 psns,
		     struct rove_packet *pkt)
{
	const struct rove_send_remote *remote = &wqe->wr.remote;
	bool adds = wqe->kind.operation == ROVE_OP_FETCH_ADD;

	pkt->addr = remote->addr + offset;
	pkt->rkey = remote->rkey;
	pkt->srqn = wqe->wr.srqn;
	if (!rove_wqe_needs_reply(wqe)) {
		describe_data(qp, wqe, offset, pkt);
		return;
	}

	rove_packet_init(pkt, qp->service | wqe->kind.operation, qp->dest_qpn, qp->req.next_psn,
			 wqe->kind.operation == ROVE_OP_ATOMIC_WRITE ? wqe->length : 0);
	pkt->ack_request = true;
	pkt->dma_len = min(wqe->length - offset, psns * qp->mtu);
	if (pkt->traits & ROVE_HAS_FETH) {
		pkt->dma_len = wqe->wr.flush.length;
		pkt->placement = wqe->wr.flush.placement;
		pkt->selectivity = wqe->wr.flush.selectivity;
	}
	pkt->swap_add = adds ? remote->compare_add : remote->swap;
	pkt->compare = adds ? 0 : remote->compare_add;
}

static void advance(struct rove_requester *req, const struct rove_wqe *wqe,
		    const struct rove_packet *pkt, u32 psns)
{
	req->next_psn += psns;
	if (rove_psn_before(req->highest_psn, req->next_psn))
		req->highest_psn = req->next_psn;
	if (req->next_psn == wqe->end_psn)
		req->sending++;
	req->reads += rove_wqe_needs_reply(wqe);
	req->unrequested = pkt->ack_request ? 0 : req->unrequested + 1;
}

/* Completions come in order, so a bad request waits until it is the oldest. */
static enum rove_verdict stop_at_bad_wqe(struct rove_qp *qp, const struct rove_wqe *wqe)
{
	if (qp->req.sending != qp->req.sq.retired)
		return ROVE_BLOCKED;
	rove_fail_send(qp, wqe->status);
	return ROVE_MORE;
}

static bool change_key(struct rove_qp *qp, const struct rove_send_wqe *wr)
{
	if (wr->opcode == IB_WR_LOCAL_INV)
		return rove_key_invalidate(qp->port, qp->pd, wr->invalidate_key, 0);
	if (wr->opcode == IB_WR_BIND_MW)
		return rove_mw_bind(qp->port, qp->pd, qp->qpn, &wr->bind);
	return rove_mr_register(qp->port, qp->pd, &wr->bind);
}

/*
 * A local request is executed once, however often those around it are resent.
 * With a fence it waits for them, as they may still need the key that it changes.
 */
static enum rove_verdict execute_local(struct rove_qp *qp, struct rove_wqe *wqe)
{
	struct rove_requester *req = &qp->req;

	if (!wqe->executed) {
		if ((wqe->wr.flags & ROVE_SEND_FENCE) && req->sending != req->sq.retired)
			return ROVE_BLOCKED;
		if (!change_key(qp, &wqe->wr)) {
			wqe->status = IB_WC_MW_BIND_ERR;
			return stop_at_bad_wqe(qp, wqe);
		}
		wqe->executed = true;
	}
	req->sending++;
	rove_completer_retire_local(qp);
	return ROVE_MORE;
}

static enum rove_verdict fill(struct rove_qp *qp, struct rove_memory *memory,
			      struct rove_train *train, struct rove_turn *turn)
{
	struct rove_requester *req = &qp->req;
	enum rove_verdict verdict;
	struct rove_wqe *wqe;

	while ((wqe = current_wqe(qp, memory, &verdict))) {
		u32 offset = (req->next_psn - wqe->first_psn) * qp->mtu;
		u32 psns = psns_of_next(req, wqe);
		struct rove_packet pkt;
		int err;

		if (unlikely(wqe->status != IB_WC_SUCCESS))
			return stop_at_bad_wqe(qp, wqe);
		if (wqe->kind.traits & ROVE_IS_LOCAL) {
			rove_turn_charge(turn, 1, 0);
			return execute_local(qp, wqe);
		}
		if (must_wait(qp, wqe, psns))
			return ROVE_BLOCKED;

		describe(qp, wqe, offset, psns, &pkt);
		if (!rove_train_fits(train, &pkt))
			return ROVE_MORE;
		err = rove_sendq_load(memory, wqe, offset, &pkt, train);
		if (unlikely(err))
			return err == -EAGAIN ? ROVE_BLOCKED : stop_at_bad_wqe(qp, wqe);
		advance(req, wqe, &pkt, psns);
		if (qp->service == ROVE_SERVICE_UC)
			rove_completer_assume_delivery(qp);

		/* The response is this CPU's work too, when it comes straight back. */
		if (pkt.traits & ROVE_IS_READ)
			rove_turn_charge(turn, 0, pkt.dma_len);
	}
	return verdict;
}

static enum rove_cargo next_cargo(const struct rove_qp *qp)
{
	if (qp->service == ROVE_SERVICE_UC)
		return ROVE_CARGO_UNRELIABLE;
	if (!qp->timeout || !qp->retry_count)
		return ROVE_CARGO_UNINSURED;
	return qp->req.next_psn == qp->req.highest_psn ? ROVE_CARGO_NEW : ROVE_CARGO_RESENT;
}

static enum rove_verdict build(struct rove_qp *qp, struct rove_memory *memory,
			       struct rove_train *train, struct rove_turn *turn)
{
	struct rove_requester *req = &qp->req;
	enum rove_verdict verdict;
	u64 now = 0;

	if (req->ack_deadline_ns || req->rnr_deadline_ns)
		now = ktime_get_ns();
	if (unlikely(now < req->rnr_deadline_ns)) {
		turn->wake_ns = req->rnr_deadline_ns;
		return ROVE_BLOCKED;
	}
	req->rnr_deadline_ns = 0;
	if (unlikely(req->ack_deadline_ns && now >= req->ack_deadline_ns)) {
		rove_completer_timeout(qp);
		return ROVE_MORE;
	}

	rove_sender_open(&req->sender, qp->port, train, next_cargo(qp));
	verdict = fill(qp, memory, train, turn);
	rove_sender_close(&req->sender, train, turn);

	if (!req->ack_deadline_ns && in_flight(req) && qp->timeout)
		req->ack_deadline_ns = (now ?: ktime_get_ns()) + rove_ack_timeout_ns(qp->timeout);
	turn->wake_ns = req->ack_deadline_ns;
	return verdict;
}

enum rove_verdict rove_requester_step(struct rove_engine *engine, struct rove_turn *turn)
{
	return rove_sendq_step(engine, turn, build);
}
