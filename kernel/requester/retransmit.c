// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * What a reliable requester does about a loss. recovery.h has the state machine.
 *
 *	sign of loss		resends			uses up
 *	sequence NAK		the missing packet	a retry
 *	gap in a READ response	a READ of that gap	a retry, once in an ACK timeout
 *	probe timer		the oldest packet	nothing
 *	ACK timeout		the oldest, then the rest	a retry
 *	RNR NAK			everything, later	an RNR retry
 *	drop on this host	from that train on	nothing
 *
 * An ACK for anything new restores both counts of retries.
 */
#include <linux/if_ether.h>

#include "conn/trace.h"
#include "proto/quirks.h"
#include "proto/timing.h"
#include "requester/congestion.h"
#include "requester/retransmit.h"
#include "requester/wqe.h"

/* A lost packet or two is congestion. More silence than that may be a dead link. */
#define PROBES_TO_REPATH	3
#define MAX_RNR_BACKOFF_NS	(64 * NSEC_PER_MSEC)
/* IPv6, UDP, BTH, XRCETH, RETH, immediate data and the ICRC. */
#define MOST_HEADERS		88

/* A READ is going to be executed again, and the data of later ones must not be older. */
static void req_forget_early_responses(struct rove_requester *req)
{
	rove_reorder_give_up(&req->reorder);
	rove_counters_add(rove_conn_counters(req->conn), ROVE_RX_DISCARDED, req->ooo.count);
	rove_ooo_purge(&req->ooo);
}

/* Has the requester go on from @psn, which is between acked_psn and highest_psn. */
void rove_req_seek(struct rove_requester *req, u32 psn)
{
	lockdep_assert_held(&req->lock);

	for (req->sending = req->sq.retired; psn != req->rec.acked_psn; req->sending++)
		if (rove_psn_before(psn, rove_sq_wqe(&req->sq, req->sending)->end_psn))
			break;
	rove_recovery_rewind(&req->rec, psn);
	req->deadlines[ROVE_TIMER_PROBE] = 0;
	rove_gso_probe_cancel(&req->sender.gso);
	req_forget_early_responses(req);
	rove_reads_rewind(&req->reads, req->rec.acked_psn, psn);
}

static void req_trace_resend(const struct rove_requester *req, u32 psn, u32 end_psn, u32 cause)
{
	trace_rove_resend(req->conn->qpn, psn, end_psn - psn, rove_cwnd_size(&req->cwnd), cause);
}

static void req_trace_repair(const struct rove_requester *req, u32 cause)
{
	req_trace_resend(req, req->rec.repair_psn, req->rec.repair_end, cause);
}

/* Go-back-N: everything that is not acknowledged is sent again. */
void rove_req_go_back(struct rove_requester *req, u32 cause)
{
	req_trace_resend(req, req->rec.acked_psn, req->rec.next_psn, cause);
	req->rec.state = ROVE_RECOVERY_OPEN;
	req->cut.went_back = true;
	rove_req_seek(req, req->rec.acked_psn);
	req->deadlines[ROVE_TIMER_ACK] = 0;
	/* If responses overtake each other, the old ones and the new are mixed for a while. */
	if (unlikely(req->reorder.wait_ns))
		req->reads.mixed_until_ns = ktime_get_ns() + req->rec.rtt.smoothed_ns +
					    2ULL * req->reorder.wait_ns;
}

/* After going back for a READ. If its next response then comes twice, nothing was lost. */
static void req_watch_for_second_response(struct rove_requester *req)
{
	req->rec.undo = (struct rove_undo){ .psn = req->rec.acked_psn, .is_valid = true };
	req->reads.resumed = req->reads.part_way;
}

/*
 * The requester had gone back, but the first copies have arrived after all, up to @psn. If it has
 * resent nothing yet, no second response is going to show that the packet was only late.
 */
void rove_req_on_first_copies(struct rove_requester *req, u32 psn)
{
	const struct rove_recovery *rec = &req->rec;

	if (rec->undo.is_valid && rec->undo.psn == rec->next_psn)
		rove_req_report_spurious(req, rec->undo.psn, ktime_get_ns());
	rove_req_seek(req, psn);
}

/* A repair or a probe is under way, and a response has come. Acts on what that shows. */
void rove_req_update_recovery(struct rove_requester *req)
{
	struct rove_recovery *rec = &req->rec;

	if (rove_recovery_lacks_only_last(rec)) {
		rove_req_go_back(req, ROVE_RESEND_NAK);
		return;
	}
	switch (rove_recovery_on_response(rec)) {
	case ROVE_REPAIR_NOTHING_NEW:
		break;
	case ROVE_REPAIR_TAIL_LOSS:
		rove_req_report_loss(req, rec->undo.psn, ROVE_LOSS_SINGLE, ktime_get_ns());
		break;
	case ROVE_REPAIR_GO_BACK:
		/* The window has heard of the loss from its NAK. */
		rove_req_go_back(req, ROVE_RESEND_GO_BACK);
		break;
	}
}

/*
 * A link whose MTU is too small drops packets as silently as a dead peer does. That is the likely
 * cause if the request needs jumbo frames, and none as large has got through before.
 */
static void req_explain_retries(struct rove_requester *req)
{
	const struct rove_wqe *wqe = rove_sq_oldest(&req->sq);
	const struct rove_conn *conn = req->conn;
	u32 payload = min(wqe->length, conn->mtu);
	char hint[64] = "";

	if (payload > req->longest_acked && payload + MOST_HEADERS > ETH_DATA_LEN)
		snprintf(hint, sizeof(hint), "; its packets need an MTU of %u on every link",
			 payload + MOST_HEADERS);
	rove_why(&conn->owner, ROVE_ERR_RETRIES,
		 "QP %u at {peer} has not acknowledged request %llu, PSN %u, after %u retries%s",
		 conn->dest_qpn, rove_req_shown_id(req, wqe), req->rec.acked_psn & ROVE_PSN_MASK,
		 conn->retry_count, hint);
}

/* Return: false if none was left, and the QP has failed. */
static bool req_use_retry(struct rove_requester *req, enum rove_counter counter)
{
	lockdep_assert_held(&req->lock);

	if (!req->retries_left) {
		req_explain_retries(req);
		rove_req_fail_wqe(req, ROVE_ERR_RETRIES);
		return false;
	}
	req->retries_left--;
	req->deadlines[ROVE_TIMER_ACK] = 0;
	rove_conn_count(req->conn, counter);
	return true;
}

/*
 * Responses that were already on their way can show one gap many times over. So
 * until there is progress, gaps use up retries no faster than timeouts would.
 */
static bool req_use_retry_for_gap(struct rove_requester *req)
{
	u64 now_ns = ktime_get_ns();

	if (!req->conn->timeout ||
	    (req->retries_left != req->conn->retry_count && now_ns < req->gap_retry_ns)) {
		rove_conn_count(req->conn, ROVE_IMPLIED_NAKS);
		return true;
	}
	req->gap_retry_ns = now_ns + rove_ack_timeout_ns(req->conn->timeout);
	return req_use_retry(req, ROVE_IMPLIED_NAKS);
}

/* Has the network lost the packet at acked_psn, which the peer has NAKed? */
static bool req_nak_shows_loss(const struct rove_requester *req, bool is_read)
{
	const struct rove_recovery *rec = &req->rec;

	/* The peer itself drops a READ that overtakes a late request. */
	if (is_read &&
	    rove_psn_within(req->reads.overtaking_end - 1, rec->acked_psn, rec->highest_psn))
		return false;
	/* No later packet can show the last to be lost. The peer only holds it (conn/ooo.h). */
	return rec->acked_psn + 1 != rec->highest_psn;
}

/* The NAK is for acked_psn. It has @progressed if it also acknowledged something new. */
void rove_req_on_sequence_nak(struct rove_requester *req, bool progressed)
{
	/* No responder queues READs or atomics out of order, and going back for one is cheap. */
	bool lost_a_read = rove_wqe_needs_reply(rove_sq_oldest(&req->sq));
	enum rove_nak_action action = ROVE_NAK_REPAIR;
	u64 now_ns = ktime_get_ns();

	/* A repair abandons the RTT measurement, so first see whether this NAK completes it. */
	rove_req_report_acks(req, now_ns);
	if (ROVE_QUIRK_SEQUENCE_NAK_AFTER_RNR && rove_req_in_rnr(req))
		return;
	if (!lost_a_read)
		action = rove_recovery_on_nak(&req->rec, progressed);
	if (action == ROVE_NAK_KNOWN || !req_use_retry(req, ROVE_SEQUENCE_NAKS))
		return;

	if (req_nak_shows_loss(req, lost_a_read)) {
		rove_sender_on_loss(&req->sender, req->rec.acked_psn);
		rove_req_report_loss(req, req->rec.acked_psn, action == ROVE_NAK_REPAIR ?
				     ROVE_LOSS_SINGLE : ROVE_LOSS_BURST, now_ns);
	}
	if (lost_a_read || action == ROVE_NAK_GO_BACK)
		rove_req_go_back(req, ROVE_RESEND_NAK);
	else
		req_trace_repair(req, ROVE_RESEND_NAK);
	if (lost_a_read)
		req_watch_for_second_response(req);
	else if (action == ROVE_NAK_GO_BACK)
		rove_recovery_start_refill(&req->rec);
}

/*
 * The NAK's time is a minimum. A QP that is refused again and again waits half as long
 * as it has been waiting, so that a thousand of them do not take the CPU that their
 * receiver needs. But a retry may start a page fault, whose page need not stay for long.
 * So if the NAK's time is long enough for one, every other retry keeps to it.
 */
static u64 req_rnr_deadline(struct rove_requester *req, u8 timer)
{
	u64 now_ns = ktime_get_ns();

	if (!rove_req_in_rnr(req))
		req->rnr_since_ns = now_ns;
	if (now_ns - req->rnr_since_ns >= ROVE_LONG_RNR_NS)
		rove_why(&req->conn->owner, ROVE_ERR_RNR_WAIT,
			 "request %llu has been waiting for %llu ms for QP %u at {peer} to be ready",
			 rove_req_shown_id(req, rove_sq_oldest(&req->sq)),
			 div_u64(now_ns - req->rnr_since_ns, NSEC_PER_MSEC), req->conn->dest_qpn);
	req->rnr_on_time = !req->rnr_on_time && rove_rnr_delay_ns(timer) >= NSEC_PER_MSEC;
	if (req->rnr_on_time)
		return now_ns + rove_rnr_delay_ns(timer);
	return now_ns + max(rove_rnr_delay_ns(timer),
			    min_t(u64, (now_ns - req->rnr_since_ns) / 2, MAX_RNR_BACKOFF_NS));
}

void rove_req_on_rnr_nak(struct rove_requester *req, u8 timer)
{
	const struct rove_conn *conn = req->conn;

	lockdep_assert_held(&req->lock);

	if (req->state == ROVE_REQ_RNR_WAIT)
		return;
	if (!req->rnr_retries_left) {
		rove_why(&conn->owner, ROVE_ERR_RNR_RETRIES,
			 "QP %u at {peer} was not ready for request %llu, after %u retries",
			 conn->dest_qpn, rove_req_shown_id(req, rove_sq_oldest(&req->sq)),
			 conn->rnr_retry);
		rove_req_fail_wqe(req, ROVE_ERR_RNR_RETRIES);
		return;
	}
	if (conn->rnr_retry != ROVE_RNR_RETRY_FOREVER)
		req->rnr_retries_left--;
	rove_conn_count(conn, ROVE_RNR_NAKS);

	/* The peer is alive, so occasional timeouts in a long wait must not add up to a failure. */
	req->retries_left = conn->retry_count;
	req->timeouts = 0;
	req->deadlines[ROVE_TIMER_RNR] = req_rnr_deadline(req, timer);
	req->state = ROVE_REQ_RNR_WAIT;
	rove_cwnd_leave(&req->cwnd);
	rove_req_go_back(req, ROVE_RESEND_RNR);
}

/* One gap at a time, and in order: rxe will not go back before where a READ last started. */
static void req_read_first_gap(struct rove_requester *req)
{
	struct rove_recovery *rec = &req->rec;
	u64 now_ns;

	if (rove_recovery_in_repair(rec) || !req_use_retry_for_gap(req))
		return;
	now_ns = ktime_get_ns();
	rove_req_report_acks(req, now_ns);
	rove_req_report_loss(req, rec->acked_psn, ROVE_LOSS_SINGLE, now_ns);
	rove_recovery_start_repair(rec, ROVE_RECOVERY_READ_GAP, 1);
	req_trace_repair(req, ROVE_RESEND_GAP);
}

static void req_go_back_for_gap(struct rove_requester *req)
{
	rove_req_report_loss(req, req->rec.acked_psn, ROVE_LOSS_SINGLE, ktime_get_ns());
	rove_req_go_back(req, ROVE_RESEND_GO_BACK);
	req->reads.gone_back = true;
	if (rove_sq_oldest(&req->sq))
		req_watch_for_second_response(req);
}

/* A response for @psn has come while an earlier one is missing: an implied NAK. */
void rove_req_on_ooo_response(struct rove_requester *req, u32 psn, bool is_data, bool placed)
{
	struct rove_recovery *rec = &req->rec;
	struct rove_reads *reads = &req->reads;
	bool shows_loss = !is_data ||
			  rove_reads_shows_loss(reads, psn, rec->acked_psn, rec->highest_psn);

	lockdep_assert_held(&req->lock);

	/* Once the PSNs fall back, these are the responses to what was resent. */
	if (rove_psn_before(psn, reads->last_ooo_psn))
		reads->gone_back = false;
	reads->last_ooo_psn = psn;
	req->deadlines[ROVE_TIMER_PROBE] = 0;
	if (!shows_loss || reads->gone_back || ktime_get_ns() < reads->mixed_until_ns)
		return;

	if (!reads->placed_count) {
		if (req_use_retry_for_gap(req))
			req_go_back_for_gap(req);
		return;
	}
	if (!reads->has_gaps || rove_psn_before(reads->gaps_end, psn))
		reads->gaps_end = psn;
	reads->has_gaps = true;
	/* The oldest READ's own last packet is held, or is just one more gap. */
	reads->discarded |= !placed && psn + 1 != rove_sq_oldest(&req->sq)->end_psn;
	req_read_first_gap(req);
}

/*
 * The response at acked_psn may have come early, and only wait for a later one to confirm it.
 * It need not be asked for again if the request for that later one can be sent meanwhile.
 */
static bool req_oldest_will_be_passed(struct rove_requester *req)
{
	return (rove_reads_is_placed(&req->reads, req->rec.acked_psn) ||
		rove_req_holds_oldest(req)) && rove_conn_state(req->conn) == IB_QPS_RTS &&
	       rove_sq_count_reads(&req->sq, req->conn->max_rd_atomic) > 1;
}

/* The oldest READ, which has gaps, has made progress. */
void rove_req_repair_next_gap(struct rove_requester *req)
{
	struct rove_reads *reads = &req->reads;

	lockdep_assert_held(&req->lock);

	if (reads->discarded && !reads->placed_count)
		req_go_back_for_gap(req);
	else if (!rove_psn_before(reads->gaps_end, req->rec.acked_psn) &&
		 !req_oldest_will_be_passed(req))
		req_read_first_gap(req);
	else
		rove_reads_forget_gaps(reads);
}

/*
 * The specification allows each wait to be up to four times the QP's timeout, which a long round
 * trip makes use of. A probe follows two round trips of silence, so eight leave time for three
 * probes and their answers. A port that has overflowed may drop two before the window is cut.
 *
 * Each further wait is a quarter of the timeout longer than the last, up to twice the timeout. It
 * goes by the round trip only while other QPs are still measuring that, so that an old sample
 * cannot delay the report of a dead peer.
 */
u64 rove_req_ack_timeout_ns(const struct rove_requester *req, u64 now_ns)
{
	u64 timeout_ns = rove_ack_timeout_ns(req->conn->timeout);
	u32 rtt_ns = rove_cwnd_rtt_ns(&req->cwnd);

	if (!req->timeouts)
		rtt_ns = max(rtt_ns, req->rec.rtt.latest_ns);
	else if (rove_cwnd_unacked_ns(&req->cwnd, now_ns) >= timeout_ns)
		rtt_ns = 0;
	return clamp(8ULL * rtt_ns, timeout_ns + timeout_ns / 4 * min_t(u32, req->timeouts, 4),
		     4 * timeout_ns);
}

/*
 * The peer's latest sample may include a probe timeout, which would grow by feeding on itself. So
 * only a QP that has no sample of its own goes by that one.
 *
 * Each probe of a QP that has timed out tries another path. Seven retries alone would all take a
 * dead one of two links once in 128 times, so at least two probes come between them.
 */
void rove_req_start_probe_timer(struct rove_requester *req, u64 now_ns)
{
	u32 peer_rtt_ns = req->rec.rtt.latest_ns ? rove_cwnd_srtt_ns(&req->cwnd) :
						   rove_cwnd_rtt_ns(&req->cwnd);
	u64 wait_ns = rove_recovery_probe_timeout(&req->rec, peer_rtt_ns, req->reorder.wait_ns,
						  now_ns);

	if (unlikely(req->timeouts))
		wait_ns = min(wait_ns, div_u64(rove_req_ack_timeout_ns(req, now_ns), 3));
	req->deadlines[ROVE_TIMER_PROBE] = now_ns + wait_ns;
}

/* A probe leaves the ACK timer running. */
void rove_req_on_probe_timer(struct rove_requester *req)
{
	struct rove_recovery *rec = &req->rec;

	lockdep_assert_held(&req->lock);

	if (rove_recovery_repair_due(rec))
		return;
	rove_conn_count(req->conn, ROVE_PROBES);
	rove_sender_on_silence(&req->sender, rec->acked_psn);
	if (rec->state == ROVE_RECOVERY_READ_GAP && rec->probes >= ROVE_QUIRK_PROBES_FOR_READ_GAP) {
		req_go_back_for_gap(req);
		return;
	}
	if (rove_recovery_on_probe_timer(rec)) {
		rove_req_report_loss(req, rec->acked_psn, ROVE_LOSS_BURST, ktime_get_ns());
		rove_req_go_back(req, ROVE_RESEND_GO_BACK);
		return;
	}
	req_forget_early_responses(req);
	req_trace_repair(req, ROVE_RESEND_PROBE);
	if (rec->probes >= PROBES_TO_REPATH || req->timeouts)
		rove_sender_repath(&req->sender);
}

void rove_req_on_ack_timeout(struct rove_requester *req, u64 now_ns)
{
	bool peer_is_silent = rove_cwnd_unacked_ns(&req->cwnd, now_ns) >=
			      rove_ack_timeout_ns(req->conn->timeout);

	/*
	 * It has sent nothing to retry. If its peer may be dead, it sends a packet to find out.
	 * While the host answers, a QP that has had no turn yet keeps waiting, as a crowd would
	 * otherwise overrun a slow port all at once.
	 */
	if (req->gate.was_queued) {
		if (peer_is_silent || req->cwnd.tried)
			req->state = ROVE_REQ_TIMED_OUT;
		return;
	}
	if (!req_use_retry(req, ROVE_ACK_TIMEOUTS))
		return;
	/* An outage is no reason for a window smaller than a new peer's. */
	if (peer_is_silent && rove_cwnd_size(&req->cwnd) > ROVE_CWND_INITIAL)
		rove_req_report_loss(req, req->rec.acked_psn, ROVE_LOSS_BURST, now_ns);
	req->timeouts++;
	req->state = ROVE_REQ_TIMED_OUT;
	rove_sender_on_loss(&req->sender, req->rec.acked_psn);
	rove_sender_repath(&req->sender);
	rove_req_go_back(req, ROVE_RESEND_TIMEOUT);
}

/* The train from @psn on never left this host. The lock has been dropped since it was built. */
void rove_req_on_local_drop(struct rove_requester *req, u32 psn)
{
	struct rove_recovery *rec = &req->rec;

	if (!rove_conn_can_send(req->conn) || !rove_psn_within(psn, rec->acked_psn, rec->next_psn))
		return;
	req_trace_resend(req, psn, rec->next_psn, ROVE_RESEND_LOCAL);
	if (rove_conn_is_reliable(req->conn))
		rove_req_report_loss(req, psn, ROVE_LOSS_BURST, ktime_get_ns());
	rove_req_seek(req, psn);
}
