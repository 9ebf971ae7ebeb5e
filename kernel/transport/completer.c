// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "proto/psn.h"
#include "proto/timing.h"
#include "transport/completer.h"
#include "transport/report.h"
#include "transport/sendq.h"

/* At the start, and at every sign of progress. */
void rove_completer_restart(struct rove_qp *qp)
{
	struct rove_requester *req = &qp->req;

	req->retries_left = qp->retry_count;
	req->rnr_retries_left = qp->rnr_retry;
	req->ack_deadline_ns = 0;
	req->rnr_deadline_ns = 0;
	req->rnr_probing = false;
	req->gap_reported = false;
}

static void go_back(struct rove_requester *req)
{
	req->next_psn = req->acked_psn;
	req->sending = req->sq.retired;
	req->reads = 0;
	req->ack_deadline_ns = 0;
}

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

	rove_window_on_ack(&req->window, psn - req->acked_psn);
	rove_trial_delivered(&req->sender.trial, psn);
	req->acked_psn = psn;
	rove_completer_restart(qp);
	if (psn == wqe->end_psn)
		rove_complete_send(qp, IB_WC_SUCCESS);
	/* An answer to packets from before the last go_back(): do not resend those. */
	if (rove_psn_before(req->next_psn, psn))
		go_back(req);
	rove_completer_retire_local(qp);
}

/*
 * Accepts that the peer has executed all before @end_psn.
 * Return: false if that includes a READ or an atomic whose response is missing.
 */
static bool acknowledge(struct rove_qp *qp, u32 end_psn)
{
	struct rove_requester *req = &qp->req;

	while (rove_psn_before(req->acked_psn, end_psn)) {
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
	acknowledge(qp, qp->req.next_psn);
}

static void retry(struct rove_qp *qp, enum rove_counter reason)
{
	struct rove_requester *req = &qp->req;

	if (!req->retries_left) {
		rove_count(qp->port, ROVE_RETRIES_EXCEEDED);
		rove_fail_send(qp, IB_WC_RETRY_EXC_ERR);
		return;
	}
	req->retries_left--;
	rove_count(qp->port, reason);
	rove_window_on_loss(&req->window);
	rove_sender_lost(&req->sender, qp->port, req->acked_psn);
	go_back(req);
}

void rove_completer_timeout(struct rove_qp *qp)
{
	retry(qp, ROVE_ACK_TIMEOUTS);
}

/*
 * A response to @psn implies that an earlier one was lost. All that follow it
 * imply the same, so resend once, and again only if the PSNs start over.
 */
static void implied_nak(struct rove_qp *qp, u32 psn)
{
	struct rove_requester *req = &qp->req;
	bool news = !req->gap_reported || rove_psn_before(psn, req->gap_psn);

	req->gap_reported = true;
	req->gap_psn = psn;
	if (news)
		retry(qp, ROVE_IMPLIED_NAKS);
}

static void receiver_not_ready(struct rove_qp *qp, u8 timer)
{
	struct rove_requester *req = &qp->req;

	if (!req->rnr_retries_left) {
		rove_count(qp->port, ROVE_RNR_RETRIES_EXCEEDED);
		rove_fail_send(qp, IB_WC_RNR_RETRY_EXC_ERR);
		return;
	}
	if (qp->rnr_retry != ROVE_RNR_RETRY_FOREVER)
		req->rnr_retries_left--;
	rove_count(qp->port, ROVE_RNR_NAKS);

	/* The peer is alive, so a long wait must not collect timeouts until it fails. */
	req->retries_left = qp->retry_count;
	req->rnr_deadline_ns = ktime_get_ns() + rove_rnr_delay_ns(timer);
	req->rnr_probing = true;
	rove_trial_void(&req->sender.trial);
	go_back(req);
}

static void receive_nak(struct rove_qp *qp, u8 syndrome)
{
	switch (syndrome) {
	case ROVE_NAK_SEQUENCE:
		/* rxe follows an RNR NAK with one of these, for the packets behind. */
		if (!qp->req.rnr_probing)
			retry(qp, ROVE_SEQUENCE_NAKS);
		break;
	case ROVE_NAK_INVALID:
		rove_fail_send(qp, IB_WC_REM_INV_REQ_ERR);
		break;
	case ROVE_NAK_ACCESS:
		rove_fail_send(qp, IB_WC_REM_ACCESS_ERR);
		break;
	case ROVE_NAK_OPERATION:
		rove_fail_send(qp, IB_WC_REM_OP_ERR);
		break;
	case ROVE_NAK_INVALID_XRC:
		rove_fail_send(qp, IB_WC_REM_INV_RD_REQ_ERR);
		break;
	default:
		if (!qp->req.rnr_deadline_ns)
			receiver_not_ready(qp, syndrome & ROVE_SYNDROME_DETAIL);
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
	/* Any packet may be a first one: the answer to a resent request starts afresh. */
	return pkt->payload_len == min(wqe->length - offset, qp->mtu) &&
	       !!(pkt->traits & ROVE_IS_LAST) == (psn + 1 == rove_read_chunk_end(wqe, psn));
}

/* A READ response or an atomic's result, for acked_psn. */
static void receive_data(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
			 const struct rove_packet *pkt)
{
	struct rove_requester *req = &qp->req;
	const struct rove_wqe *wqe = rove_sq_oldest(&req->sq);
	u32 psn = req->acked_psn;
	u32 offset = (psn - wqe->first_psn) * qp->mtu;
	int err;

	if (unlikely(!is_expected_data(qp, wqe, pkt, psn, offset))) {
		rove_fail_send(qp, IB_WC_BAD_RESP_ERR);
		return;
	}

	if (pkt->traits & ROVE_IS_ATOMIC)
		err = rove_memory_store(memory, wqe->sges, &pkt->original, sizeof(u64));
	else
		err = rove_memory_scatter(memory, wqe->sges, offset, pkt->payload_len,
					  IB_ACCESS_LOCAL_WRITE, rx);
	if (unlikely(err == -EAGAIN)) {
		/* Ask again once the page is in. That is no loss, and so costs no retry. */
		go_back(req);
		req->gap_reported = true;
		req->gap_psn = psn;
		return;
	}
	if (unlikely(err)) {
		rove_fail_send(qp, IB_WC_LOC_PROT_ERR);
		return;
	}

	/* If next_psn is not past it, go_back() has already forgotten this request. */
	if ((pkt->traits & ROVE_IS_LAST) && req->next_psn != psn)
		req->reads--;
	progress(qp, wqe, psn + 1);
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
	u32 psn = rove_psn_widen(pkt->psn, req->acked_psn);
	bool has_data = rove_packet_operation(pkt) != ROVE_OP_ACK;
	bool is_ack;

	lockdep_assert_held(&req->lock);

	if ((pkt->traits & ROVE_HAS_AETH) && unlikely(!syndrome_is_valid(qp, pkt))) {
		rove_count(qp->port, ROVE_RX_MALFORMED);
		return;
	}
	/* Stale, or for a packet that was never sent. */
	if (psn - req->acked_psn >= req->highest_psn - req->acked_psn)
		return;

	/* An ACK covers its own PSN; any other response only those before it. */
	is_ack = !has_data && rove_syndrome_class(pkt->syndrome) == ROVE_CLASS_ACK;
	if (!acknowledge(qp, psn + is_ack))
		implied_nak(qp, psn);
	else if (has_data)
		receive_data(qp, memory, rx, pkt);
	else if (!is_ack)
		receive_nak(qp, pkt->syndrome);
}
