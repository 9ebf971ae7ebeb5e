// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "object/mr.h"
#include "object/mw.h"
#include "proto/timing.h"
#include "transport/completer.h"
#include "transport/report.h"
#include "transport/requester.h"
#include "transport/resend.h"
#include "transport/sendq.h"
#include "transport/trace.h"

/* On the way to RTS, with both locks held. */
void rove_requester_start(struct rove_qp *qp, u32 psn)
{
	struct rove_requester *req = &qp->req;

	req->sending = req->sq.fetched;
	req->early_nak = 0;
	req->reads = (struct rove_reads){};
	if (qp->service == ROVE_SERVICE_UD)
		req->rec.next_psn = psn;
	else
		rove_recovery_init(&req->rec, psn, qp->mtu);
	rove_resend_reload(qp);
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
		wqe->first_psn = req->rec.next_psn;
		wqe->end_psn = req->rec.next_psn;
		if (!(wqe->kind.traits & ROVE_IS_LOCAL))
			wqe->end_psn += rove_psn_count(wqe->length, qp->mtu);
	}
	return wqe;
}

/* The PSNs that the next packet of @wqe takes: one, but for a READ. */
static u32 psns_of_next(const struct rove_requester *req, const struct rove_wqe *wqe)
{
	u32 psn = req->rec.next_psn;

	if (!(wqe->kind.traits & ROVE_IS_READ))
		return 1;
	if (psn != req->rec.highest_psn)
		return rove_reads_old_chunk(&req->reads, psn, false);
	return rove_reads_new_chunk(&req->rec.window, wqe->end_psn - psn);
}

static bool must_wait(const struct rove_qp *qp, const struct rove_wqe *wqe, u32 psns)
{
	const struct rove_requester *req = &qp->req;

	if (req->reads.outstanding) {
		if ((wqe->wr.flags & ROVE_SEND_FENCE) && req->rec.next_psn == wqe->first_psn)
			return true;
		if (rove_wqe_needs_reply(wqe) && req->reads.outstanding >= qp->max_rd_atomic)
			return true;
		if (unlikely(req->reads.discarded))
			return true;
	}
	if (unlikely(req->rnr_probing))
		return rove_recovery_in_flight(&req->rec);
	return !rove_recovery_admits(&req->rec, psns);
}

/*
 * A message of several packets ends its train, and would draw an ACK of its own. So if
 * the next is about to follow, it leaves the asking to that one.
 */
static bool is_followed(const struct rove_requester *req)
{
	return req->rec.next_psn == req->rec.highest_psn && req->rec.phase == ROVE_FLOWING &&
	       !req->sender.throttle.cc.rate && rove_sq_data_is_next(&req->sq);
}

/* Has the one that was to follow turned out bad, or been held back by SQD? */
static bool is_left_unasked(const struct rove_requester *req)
{
	return req->sending != req->sq.retired && !rove_recovery_awaits(&req->rec) &&
	       rove_recovery_in_flight(&req->rec) && !rove_fault_is_busy(&req->fault);
}

static void describe_data(const struct rove_qp *qp, const struct rove_wqe *wqe, u32 psn, u32 offset,
			  struct rove_packet *pkt)
{
	bool last = psn + 1 == wqe->end_psn;
	u8 opcode = qp->service | rove_data_operation(wqe->kind.traits, !offset, last);

	rove_packet_init(pkt, opcode, qp->dest_qpn, psn, last ? wqe->length - offset : qp->mtu);
	pkt->dma_len = wqe->length;
	if (last)
		rove_sendq_describe(wqe, pkt);
	if (qp->service != ROVE_SERVICE_UC)
		pkt->ack_request = (last && !(offset && is_followed(&qp->req))) ||
				   rove_recovery_must_ask(&qp->req.rec);
}

static u32 offset_of(const struct rove_qp *qp, const struct rove_wqe *wqe, u32 psn)
{
	return (psn - wqe->first_psn) * qp->mtu;
}

static __always_inline void describe(const struct rove_qp *qp, const struct rove_wqe *wqe, u32 psn,
				     u32 psns, struct rove_packet *pkt)
{
	const struct rove_send_remote *remote = &wqe->wr.remote;
	bool adds = wqe->kind.operation == ROVE_OP_FETCH_ADD;
	u32 offset = offset_of(qp, wqe, psn);

	pkt->addr = remote->addr + offset;
	pkt->rkey = remote->rkey;
	pkt->srqn = wqe->wr.srqn;
	if (!rove_wqe_needs_reply(wqe)) {
		describe_data(qp, wqe, psn, offset, pkt);
		return;
	}

	rove_packet_init(pkt, qp->service | wqe->kind.operation, qp->dest_qpn, psn,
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

static void advance(struct rove_qp *qp, const struct rove_wqe *wqe, const struct rove_packet *pkt,
		    u32 psns, u64 now_ns)
{
	struct rove_requester *req = &qp->req;

	if (unlikely(req->rec.next_psn != req->rec.highest_psn))
		rove_qp_count(qp, ROVE_RESENT_PACKETS);
	rove_recovery_sent(&req->rec, psns, pkt->ack_request, now_ns);
	if (req->rec.next_psn == wqe->end_psn)
		req->sending++;
	if (rove_wqe_needs_reply(wqe))
		rove_reads_asked(&req->reads, req->rec.next_psn - 1);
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

/* The packets in the middle of a message differ only in PSN and AckReq. @pkt was the first. */
static int load_middle(struct rove_qp *qp, struct rove_memory *memory, struct rove_wqe *wqe,
		       struct rove_packet *pkt, struct rove_train *train, u64 now_ns)
{
	struct rove_recovery *rec = &qp->req.rec;

	while (rec->next_psn + 1 != wqe->end_psn && rove_recovery_admits(rec, 1) &&
	       rove_train_fits(train, pkt)) {
		int err;

		pkt->psn = rec->next_psn;
		pkt->ack_request = rove_recovery_must_ask(rec);
		err = rove_sendq_load(memory, wqe, offset_of(qp, wqe, pkt->psn), pkt, train);
		if (unlikely(err))
			return err;
		if (unlikely(rec->next_psn != rec->highest_psn))
			rove_qp_count(qp, ROVE_RESENT_PACKETS);
		rove_recovery_sent(rec, 1, pkt->ack_request, now_ns);
	}
	return 0;
}

static enum rove_verdict stop_at_error(struct rove_qp *qp, const struct rove_wqe *wqe, int err)
{
	return err == -EAGAIN ? ROVE_BLOCKED : stop_at_bad_wqe(qp, wqe);
}

static enum rove_verdict fill(struct rove_qp *qp, struct rove_memory *memory,
			      struct rove_train *train, struct rove_turn *turn)
{
	struct rove_requester *req = &qp->req;
	enum rove_verdict verdict;
	struct rove_wqe *wqe;

	while ((wqe = current_wqe(qp, memory, &verdict))) {
		u32 psn = req->rec.next_psn;
		struct rove_packet pkt;
		u32 psns;
		int err;

		if (unlikely(wqe->status != IB_WC_SUCCESS))
			return stop_at_bad_wqe(qp, wqe);
		if (wqe->kind.traits & ROVE_IS_LOCAL) {
			rove_turn_charge(turn, 1, 0);
			return execute_local(qp, wqe);
		}
		psns = psns_of_next(req, wqe);
		if (must_wait(qp, wqe, psns))
			return ROVE_BLOCKED;

		describe(qp, wqe, psn, psns, &pkt);
		if (!rove_train_fits(train, &pkt))
			return ROVE_MORE;
		err = rove_sendq_load(memory, wqe, offset_of(qp, wqe, psn), &pkt, train);
		if (unlikely(err))
			return stop_at_error(qp, wqe, err);
		advance(qp, wqe, &pkt, psns, turn->now_ns);
		if (qp->service == ROVE_SERVICE_UC)
			rove_completer_assume_delivery(qp);
		else if (!(pkt.traits & (ROVE_IS_FIRST | ROVE_IS_LAST)) && !req->rnr_probing)
			err = load_middle(qp, memory, wqe, &pkt, train, turn->now_ns);
		if (unlikely(err))
			return stop_at_error(qp, wqe, err);

		/* The response is this CPU's work too, when it comes straight back. */
		if (pkt.traits & ROVE_IS_READ)
			rove_turn_charge(turn, 0, pkt.dma_len);
	}
	return verdict;
}

/* Resends just the packets of a repair or a probe. Each asks for an answer. */
static enum rove_verdict fill_repair(struct rove_qp *qp, struct rove_memory *memory,
				     struct rove_train *train, struct rove_turn *turn)
{
	struct rove_requester *req = &qp->req;
	u32 index = req->sq.retired;

	while (rove_recovery_repair_due(&req->rec)) {
		struct rove_wqe *wqe = rove_sq_wqe(&req->sq, index);
		u32 psn = req->rec.repair_psn;
		struct rove_packet pkt;
		u32 psns = 1;
		int err;

		if (!rove_psn_before(psn, wqe->end_psn)) {
			index++;
			continue;
		}
		if (wqe->kind.traits & ROVE_IS_READ)
			psns = rove_reads_old_chunk(&req->reads, psn, true);
		describe(qp, wqe, psn, psns, &pkt);
		pkt.ack_request = true;
		if (!rove_train_fits(train, &pkt))
			break;

		err = rove_sendq_load(memory, wqe, offset_of(qp, wqe, psn), &pkt, train);
		if (err == -EAGAIN)
			return ROVE_BLOCKED;
		if (err) {
			/* Its memory has gone, and it must fail in its turn. */
			rove_resend_all(qp, ROVE_RESEND_LOCAL);
			break;
		}
		rove_recovery_resent(&req->rec, psns, rove_wqe_needs_reply(wqe), turn->now_ns);
		rove_qp_count(qp, ROVE_RESENT_PACKETS);
	}
	return ROVE_MORE;
}

static bool can_retry(const struct rove_qp *qp)
{
	return qp->timeout && qp->retry_count;
}

static enum rove_cargo next_cargo(const struct rove_qp *qp)
{
	const struct rove_recovery *rec = &qp->req.rec;

	if (qp->service == ROVE_SERVICE_UC)
		return ROVE_CARGO_UNRELIABLE;
	if (!can_retry(qp))
		return ROVE_CARGO_UNINSURED;
	return rec->next_psn == rec->highest_psn && rec->phase == ROVE_FLOWING ? ROVE_CARGO_NEW :
										 ROVE_CARGO_RESENT;
}

/* Return: false if there is nothing to send just now, and the *@verdict. */
static bool check_timers(struct rove_qp *qp, struct rove_turn *turn, enum rove_verdict *verdict)
{
	struct rove_requester *req = &qp->req;

	if (unlikely(turn->now_ns < req->rnr_deadline_ns)) {
		rove_turn_wake_by(turn, req->rnr_deadline_ns);
		*verdict = ROVE_BLOCKED;
		return false;
	}
	req->rnr_deadline_ns = 0;

	if (unlikely(req->ack_deadline_ns && turn->now_ns >= req->ack_deadline_ns)) {
		rove_resend_on_timeout(qp);
		*verdict = ROVE_MORE;
		return false;
	}
	if (unlikely(req->rec.probe_ns && turn->now_ns >= req->rec.probe_ns))
		rove_resend_on_silence(qp);
	return true;
}

/* A probe that got through would pass for the train on trial. */
static bool may_probe(const struct rove_qp *qp)
{
	return can_retry(qp) && !qp->req.rnr_probing && !rove_recovery_repair_due(&qp->req.rec) &&
	       qp->req.sender.trial.state != ROVE_TRIAL_TRYING;
}

/* The ACK timer also runs while the host takes nothing, or a dead link would hang the QP. */
static void start_timers(struct rove_qp *qp, struct rove_turn *turn)
{
	struct rove_requester *req = &qp->req;
	bool awaits = rove_recovery_awaits(&req->rec);

	if (awaits && may_probe(qp))
		rove_turn_wake_by(turn, rove_recovery_probe_time(&req->rec, turn->now_ns));
	else
		req->rec.probe_ns = 0;

	if (!awaits && !(req->sender.throttle.stalled_ns && rove_sq_oldest(&req->sq)))
		req->ack_deadline_ns = 0;
	else if (!req->ack_deadline_ns && qp->timeout)
		req->ack_deadline_ns = turn->now_ns + rove_ack_timeout_ns(qp->timeout);
	rove_turn_wake_by(turn, req->ack_deadline_ns);
}

static enum rove_verdict build(struct rove_qp *qp, struct rove_memory *memory,
			       struct rove_train *train, struct rove_turn *turn)
{
	struct rove_requester *req = &qp->req;
	enum rove_verdict verdict = ROVE_BLOCKED;

	rove_recovery_take_rtt(&req->rec, turn->now_ns);
	if (!check_timers(qp, turn, &verdict))
		return verdict;

	if (rove_sender_open(&req->sender, qp, train, next_cargo(qp), turn)) {
		verdict = rove_recovery_repair_due(&req->rec) ?
			  fill_repair(qp, memory, train, turn) : fill(qp, memory, train, turn);
		rove_sender_close(&req->sender, qp, train, turn);
		if (verdict != ROVE_MORE && unlikely(is_left_unasked(req))) {
			rove_resend_all(qp, ROVE_RESEND_LOCAL);
			verdict = ROVE_MORE;
		}
	}
	start_timers(qp, turn);
	return verdict;
}

enum rove_verdict rove_requester_step(struct rove_engine *engine, struct rove_turn *turn)
{
	return rove_sendq_step(engine, turn, build);
}
