// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "transport/completer.h"
#include "transport/report.h"
#include "transport/resend.h"
#include "transport/sendq.h"
#include "transport/trace.h"

/* Local requests take no PSN, so they complete as soon as they are the oldest. */
void rove_completer_retire_local(struct rove_qp *qp)
{
	struct rove_requester *req = &qp->req;
	const struct rove_wqe *wqe;

	while ((wqe = rove_sq_oldest(&req->sq)) && wqe->executed) {
		if (req->sending == req->sq.retired)
			req->sending++;
		rove_complete_send(qp, IB_WC_SUCCESS);
	}
}

/* Moves acked_psn forward to @psn, which is within the oldest request or at its end. */
static void progress(struct rove_qp *qp, const struct rove_wqe *wqe, u32 psn)
{
	struct rove_requester *req = &qp->req;
	bool completes = psn == wqe->end_psn;

	rove_recovery_delivered(&req->rec, psn);
	rove_trial_delivered(&req->sender.trial, psn);
	rove_resend_reload(qp);
	if (completes)
		rove_complete_send(qp, IB_WC_SUCCESS);
	/* An answer to packets from before going back: do not resend those. */
	if (unlikely(rove_psn_before(req->rec.next_psn, psn)))
		rove_resend_seek(qp, psn);
	if (completes)
		rove_completer_retire_local(qp);
}

/*
 * Accepts that the peer has executed all before @end_psn.
 * Return: false if that includes a READ or an atomic whose response is missing.
 */
static bool acknowledge(struct rove_qp *qp, u32 end_psn)
{
	struct rove_requester *req = &qp->req;

	while (rove_psn_before(req->rec.acked_psn, end_psn)) {
		const struct rove_wqe *wqe = rove_sq_oldest(&req->sq);

		if (rove_wqe_needs_reply(wqe))
			return false;
		progress(qp, wqe, rove_psn_before(end_psn, wqe->end_psn) ? end_psn : wqe->end_psn);
	}
	return true;
}

/* UC: what has been sent is done. */
void rove_completer_assume_delivery(struct rove_qp *qp)
{
	acknowledge(qp, qp->req.rec.next_psn);
}

static void receive_nak(struct rove_qp *qp, u8 syndrome, bool progressed)
{
	switch (syndrome) {
	case ROVE_NAK_SEQUENCE:
		rove_resend_on_nak(qp, progressed);
		break;
	case ROVE_NAK_INVALID:
		rove_qp_count(qp, ROVE_SEND_INVALID);
		rove_fail_send(qp, IB_WC_REM_INV_REQ_ERR);
		break;
	case ROVE_NAK_ACCESS:
		rove_qp_count(qp, ROVE_SEND_ACCESS_ERRORS);
		rove_fail_send(qp, IB_WC_REM_ACCESS_ERR);
		break;
	case ROVE_NAK_OPERATION:
		rove_fail_send(qp, IB_WC_REM_OP_ERR);
		break;
	case ROVE_NAK_INVALID_XRC:
		rove_fail_send(qp, IB_WC_REM_INV_RD_REQ_ERR);
		break;
	default:
		rove_resend_on_rnr(qp, syndrome & ROVE_SYNDROME_DETAIL);
	}
}

static bool is_expected_data(const struct rove_qp *qp, const struct rove_wqe *wqe,
			     const struct rove_packet *pkt, u32 psn, u32 offset)
{
	if (wqe->kind.traits & ROVE_IS_CONFIRMED)
		return rove_packet_operation(pkt) == ROVE_OP_READ_ONLY && !pkt->payload_len;
	if (!(wqe->kind.traits & pkt->traits & (ROVE_IS_READ | ROVE_IS_ATOMIC)))
		return false;
	if (pkt->traits & ROVE_IS_ATOMIC)
		return true;
	/* Any packet may be a first or a last one, of the answer to a resent request. */
	return pkt->payload_len == min(wqe->length - offset, qp->mtu) &&
	       ((pkt->traits & ROVE_IS_LAST) || !rove_reads_ends_request(&qp->req.reads, psn));
}

/*
 * Places a READ response or an atomic's result, for @psn of the oldest request.
 * Return: 0; -EAGAIN if a page is missing; or another error, which has failed the QP.
 */
static int place(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
		 const struct rove_packet *pkt, u32 psn)
{
	const struct rove_wqe *wqe = rove_sq_oldest(&qp->req.sq);
	u32 offset = (psn - wqe->first_psn) * qp->mtu;
	int err;

	if (unlikely(!is_expected_data(qp, wqe, pkt, psn, offset))) {
		rove_fail_send(qp, IB_WC_BAD_RESP_ERR);
		return -EPROTO;
	}

	if (pkt->traits & ROVE_IS_ATOMIC)
		err = rove_memory_store(memory, wqe->sges, &pkt->original, sizeof(u64));
	else
		err = rove_memory_scatter(memory, wqe->sges, offset, pkt->payload_len,
					  IB_ACCESS_LOCAL_WRITE, rx);
	if (unlikely(err && err != -EAGAIN))
		rove_fail_send(qp, IB_WC_LOC_PROT_ERR);
	return err;
}

static void settle(struct rove_qp *qp)
{
	if (unlikely(qp->req.rec.phase != ROVE_FLOWING) && rove_recovery_on_answer(&qp->req.rec))
		rove_resend_all_at_a_cost(qp);
}

static void receive_data(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
			 const struct rove_packet *pkt)
{
	struct rove_requester *req = &qp->req;
	u32 psn = req->rec.acked_psn;
	int err = place(qp, memory, rx, pkt, psn);

	if (unlikely(err == -EAGAIN)) {
		/* Ask again once the page is in. That is no loss, and so costs no retry. */
		rove_resend_all(qp, ROVE_RESEND_LOCAL);
		req->reads.gone_back = true;
		req->reads.stray_psn = psn;
	}
	if (unlikely(err))
		return;

	psn = rove_reads_pass(&req->reads, psn, req->rec.next_psn);
	progress(qp, rove_sq_oldest(&req->sq), psn);
	settle(qp);
	if (unlikely(req->reads.has_gaps))
		rove_resend_next_gap(qp);
}

/*
 * A response from beyond a gap is kept only within the oldest READ. That is going
 * to be executed again in part, and a later request must not see older memory.
 */
static void receive_stray(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
			  const struct rove_packet *pkt, u32 psn)
{
	struct rove_requester *req = &qp->req;
	bool is_data = pkt->traits & ROVE_IS_READ;
	int err = -EAGAIN;

	if (is_data && rove_psn_before(psn, rove_sq_oldest(&req->sq)->end_psn) &&
	    !rove_fault_is_busy(&req->fault))
		err = place(qp, memory, rx, pkt, psn);
	if (!err)
		rove_reads_mark_placed(&req->reads, psn);
	if (!err || err == -EAGAIN)
		rove_resend_on_stray(qp, psn, is_data, !err);
}

static bool syndrome_is_valid(const struct rove_qp *qp, const struct rove_packet *pkt)
{
	u8 last_nak = qp->service == ROVE_SERVICE_XRC ? ROVE_NAK_INVALID_XRC : ROVE_NAK_OPERATION;
	u8 class = rove_syndrome_class(pkt->syndrome);

	if (class == ROVE_CLASS_ACK)
		return true;
	return rove_packet_operation(pkt) == ROVE_OP_ACK &&
	       (class == ROVE_CLASS_RNR ||
		(pkt->syndrome >= ROVE_NAK_SEQUENCE && pkt->syndrome <= last_nak));
}

/* The QP is in RTS or SQD. Run the requester's engine afterwards. */
void rove_completer_receive(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
			    const struct rove_packet *pkt)
{
	struct rove_requester *req = &qp->req;
	u32 oldest_psn = req->rec.acked_psn;
	u32 psn = rove_psn_widen(pkt->psn, oldest_psn);
	bool has_data = rove_packet_operation(pkt) != ROVE_OP_ACK;
	bool is_ack;

	lockdep_assert_held(&req->lock);

	if ((pkt->traits & ROVE_HAS_AETH) && unlikely(!syndrome_is_valid(qp, pkt))) {
		rove_qp_count(qp, ROVE_RX_MALFORMED);
		return;
	}
	/* Stale, or for a packet that was never sent. */
	if (!rove_psn_within(psn, oldest_psn, req->rec.highest_psn))
		return;

	/* An ACK covers its own PSN; any other response only those before it. */
	is_ack = !has_data && rove_syndrome_class(pkt->syndrome) == ROVE_CLASS_ACK;
	if (unlikely(!acknowledge(qp, psn + is_ack))) {
		/* The peer has failed, and will not say so again once the gap has filled. */
		if (!has_data && pkt->syndrome > ROVE_NAK_SEQUENCE) {
			req->early_nak = pkt->syndrome;
			req->early_nak_psn = psn;
		}
		receive_stray(qp, memory, rx, pkt, psn);
	} else if (has_data) {
		receive_data(qp, memory, rx, pkt);
		if (unlikely(req->early_nak) && rove_qp_sends(qp) &&
		    acknowledge(qp, req->early_nak_psn) && req->rec.acked_psn == req->early_nak_psn)
			receive_nak(qp, req->early_nak, true);
	} else if (is_ack) {
		settle(qp);
	} else {
		receive_nak(qp, pkt->syndrome, psn != oldest_psn);
	}
}
