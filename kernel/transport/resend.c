// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "proto/timing.h"
#include "transport/report.h"
#include "transport/resend.h"
#include "transport/sendq.h"
#include "transport/trace.h"

/* Has the requester go on from @psn, which is between acked_psn and highest_psn. */
void rove_resend_seek(struct rove_qp *qp, u32 psn)
{
	struct rove_requester *req = &qp->req;

	for (req->sending = req->sq.retired; psn != req->rec.acked_psn; req->sending++)
		if (rove_psn_before(psn, rove_sq_wqe(&req->sq, req->sending)->end_psn))
			break;
	rove_recovery_rewind(&req->rec, psn);
	rove_reads_rewind(&req->reads, req->rec.acked_psn, psn);
}

static void trace_resend(const struct rove_qp *qp, u32 psn, u32 end_psn, u32 reason)
{
	trace_rove_resend(qp->qpn, psn, end_psn - psn, qp->req.rec.window.packets, reason);
}

/* Go-back-N. */
void rove_resend_all(struct rove_qp *qp, u32 reason)
{
	struct rove_requester *req = &qp->req;

	trace_resend(qp, req->rec.acked_psn, req->rec.next_psn, reason);
	rove_resend_seek(qp, req->rec.acked_psn);
	req->ack_deadline_ns = 0;
}

/* When a loss has wasted all that was sent after it, less must be sent. */
void rove_resend_all_at_a_cost(struct rove_qp *qp)
{
	rove_recovery_on_loss(&qp->req.rec, true, ktime_get_ns());
	rove_resend_all(qp, ROVE_RESEND_GO_BACK);
}

static void trace_repair(const struct rove_qp *qp, u32 reason)
{
	trace_resend(qp, qp->req.rec.repair_psn, qp->req.rec.repair_end, reason);
}

/* Return: false if none was left, and the QP has failed. */
static bool spend_retry(struct rove_qp *qp, enum rove_counter reason)
{
	struct rove_requester *req = &qp->req;

	if (!req->retries_left) {
		rove_qp_count(qp, ROVE_RETRIES_EXCEEDED);
		rove_fail_send(qp, IB_WC_RETRY_EXC_ERR);
		return false;
	}
	req->retries_left--;
	req->ack_deadline_ns = 0;
	rove_qp_count(qp, reason);
	return true;
}

/*
 * Answers that were already on their way can show one gap many times over, so until
 * there is progress, gaps use up retries no faster than silence would.
 */
static bool spend_retry_on_gap(struct rove_qp *qp)
{
	struct rove_requester *req = &qp->req;
	u64 now_ns = ktime_get_ns();

	if (req->retries_left != qp->retry_count && now_ns < req->gap_paid_until_ns) {
		rove_qp_count(qp, ROVE_IMPLIED_NAKS);
		return true;
	}
	req->gap_paid_until_ns = now_ns + rove_ack_timeout_ns(qp->timeout);
	return spend_retry(qp, ROVE_IMPLIED_NAKS);
}

/* A repair stops the timing of a round trip, so first see whether one has just ended. */
static u64 time_of_loss(struct rove_qp *qp)
{
	u64 now_ns = ktime_get_ns();

	rove_recovery_take_rtt(&qp->req.rec, now_ns);
	return now_ns;
}

/* A sequence NAK for acked_psn. */
void rove_resend_on_nak(struct rove_qp *qp, bool progressed)
{
	struct rove_requester *req = &qp->req;
	/* No responder holds these, and they are small, so going back costs little. */
	bool lost_a_request = rove_wqe_needs_reply(rove_sq_oldest(&req->sq));
	u64 now_ns = time_of_loss(qp);

	/* rxe follows an RNR NAK with one of these, for the packets behind. */
	if (req->rnr_probing)
		return;
	if (!lost_a_request && !rove_recovery_on_nak(&req->rec, progressed, now_ns))
		return;
	if (!spend_retry(qp, ROVE_SEQUENCE_NAKS))
		return;

	rove_sender_lost(&req->sender, qp, req->rec.acked_psn);
	if (lost_a_request) {
		rove_recovery_on_loss(&req->rec, false, now_ns);
		rove_resend_all(qp, ROVE_RESEND_NAK);
	} else {
		trace_repair(qp, ROVE_RESEND_NAK);
	}
}

void rove_resend_on_rnr(struct rove_qp *qp, u8 timer)
{
	struct rove_requester *req = &qp->req;

	if (req->rnr_deadline_ns)
		return;
	if (!req->rnr_retries_left) {
		rove_qp_count(qp, ROVE_RNR_RETRIES_EXCEEDED);
		rove_fail_send(qp, IB_WC_RNR_RETRY_EXC_ERR);
		return;
	}
	if (qp->rnr_retry != ROVE_RNR_RETRY_FOREVER)
		req->rnr_retries_left--;
	rove_qp_count(qp, ROVE_RNR_NAKS);

	/* The peer is alive, so a long wait must not collect timeouts until it fails. */
	req->retries_left = qp->retry_count;
	req->rnr_deadline_ns = ktime_get_ns() + rove_rnr_delay_ns(timer);
	req->rnr_probing = true;
	rove_trial_void(&req->sender.trial);
	rove_resend_all(qp, ROVE_RESEND_RNR);
}

/* Only ever the first gap: rxe refuses to go back before where it was last asked to start. */
static void refetch(struct rove_qp *qp)
{
	struct rove_recovery *rec = &qp->req.rec;

	if (rove_recovery_is_mending(rec) || !spend_retry_on_gap(qp))
		return;
	rove_recovery_on_loss(rec, false, time_of_loss(qp));
	rove_recovery_repair(rec, ROVE_REFETCHING, 1);
	trace_repair(qp, ROVE_RESEND_GAP);
}

static void go_back_for_gap(struct rove_qp *qp)
{
	rove_resend_all_at_a_cost(qp);
	qp->req.reads.gone_back = true;
}

/* A response to @psn has come while an earlier one is missing. */
void rove_resend_on_stray(struct rove_qp *qp, u32 psn, bool is_data, bool kept)
{
	struct rove_recovery *rec = &qp->req.rec;
	struct rove_reads *reads = &qp->req.reads;
	bool shows_loss = !is_data ||
			  rove_reads_shows_loss(reads, psn, rec->acked_psn, rec->highest_psn);

	/* Once the PSNs start over, these are answers to what was resent. */
	if (rove_psn_before(psn, reads->stray_psn))
		reads->gone_back = false;
	reads->stray_psn = psn;
	rec->probe_ns = 0;
	if (!shows_loss || reads->gone_back)
		return;

	if (!reads->placed_count) {
		if (spend_retry_on_gap(qp))
			go_back_for_gap(qp);
		return;
	}
	if (!reads->has_gaps || rove_psn_before(reads->gaps_end, psn))
		reads->gaps_end = psn;
	reads->has_gaps = true;
	reads->discarded |= !kept;
	refetch(qp);
}

/* The oldest READ, which has gaps, has made progress. */
void rove_resend_next_gap(struct rove_qp *qp)
{
	struct rove_reads *reads = &qp->req.reads;

	if (reads->discarded && !reads->placed_count)
		go_back_for_gap(qp);
	else if (rove_psn_before(qp->req.rec.acked_psn, reads->gaps_end))
		refetch(qp);
	else
		reads->has_gaps = false;
}

/* Spends no retry, and leaves the ACK timer running. */
void rove_resend_on_silence(struct rove_qp *qp)
{
	rove_qp_count(qp, ROVE_PROBES);
	if (rove_recovery_on_silence(&qp->req.rec))
		rove_resend_all_at_a_cost(qp);
	else
		trace_repair(qp, ROVE_RESEND_PROBE);
}

void rove_resend_on_timeout(struct rove_qp *qp)
{
	struct rove_requester *req = &qp->req;

	if (!spend_retry(qp, ROVE_ACK_TIMEOUTS))
		return;
	rove_recovery_on_loss(&req->rec, true, ktime_get_ns());
	rove_sender_lost(&req->sender, qp, req->rec.acked_psn);
	rove_resend_all(qp, ROVE_RESEND_TIMEOUT);
}

/* The train from @psn on never left this host. The lock was dropped since it was built. */
void rove_resend_on_local_drop(struct rove_qp *qp, u32 psn)
{
	struct rove_recovery *rec = &qp->req.rec;

	if (!rove_qp_sends(qp) || !rove_psn_within(psn, rec->acked_psn, rec->next_psn))
		return;
	trace_resend(qp, psn, rec->next_psn, ROVE_RESEND_LOCAL);
	rove_recovery_on_loss(rec, false, ktime_get_ns());
	rove_resend_seek(qp, psn);
}
