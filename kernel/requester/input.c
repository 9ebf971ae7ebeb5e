// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Acts on the peer's ACKs, NAKs and READ and atomic responses. Every response
 * acknowledges all packets before its own PSN, and an ACK its own as well. But
 * a READ is complete only when its data has come, so a response that would
 * acknowledge past missing data shows that this data is lost or late.
 */
#include "compat/compiler.h"
#include "conn/trace.h"
#include "proto/quirks.h"
#include "requester/congestion.h"
#include "requester/input.h"
#include "requester/retransmit.h"
#include "requester/wqe.h"

/* Local requests take no PSN, so they complete as soon as they are the oldest. */
void rove_req_complete_local(struct rove_requester *req)
{
	const struct rove_wqe *wqe;

	lockdep_assert_held(&req->lock);

	while ((wqe = rove_sq_oldest(&req->sq)) && wqe->executed) {
		if (req->sending == req->sq.retired)
			req->sending++;
		rove_req_complete_wqe(req, ROVE_OK);
	}
}

/* Moves acked_psn forward to @psn, which is within the oldest request or at its end. */
static void req_ack_wqe(struct rove_requester *req, const struct rove_wqe *wqe, u32 psn)
{
	bool completes = psn == wqe->end_psn;

	rove_recovery_on_ack(&req->rec, psn);
	rove_gso_probe_on_ack(&req->sender.gso, psn);
	rove_req_on_progress(req);
	req->longest_acked = max(req->longest_acked, wqe->length);
	if (completes)
		rove_req_complete_wqe(req, ROVE_OK);
	if (unlikely(rove_psn_before(req->rec.next_psn, psn)))
		rove_req_on_first_copies(req, psn);
	if (completes)
		rove_req_complete_local(req);
}

/*
 * Accepts that the peer has executed everything before @end_psn.
 * Return: false if that includes a READ or an atomic whose response is missing.
 */
bool rove_req_ack_up_to(struct rove_requester *req, u32 end_psn)
{
	lockdep_assert_held(&req->lock);

	while (rove_psn_before(req->rec.acked_psn, end_psn)) {
		const struct rove_wqe *wqe = rove_sq_oldest(&req->sq);

		if (rove_wqe_needs_reply(wqe))
			return false;
		req_ack_wqe(req, wqe,
			    rove_psn_before(end_psn, wqe->end_psn) ? end_psn : wqe->end_psn);
	}
	return true;
}

static void req_fail_for_nak(struct rove_requester *req, enum rove_reason reason, const char *what)
{
	const struct rove_wqe *wqe = rove_sq_oldest(&req->sq);

	rove_why(&req->conn->owner, reason,
		 "QP %u at {peer} has refused request %llu, of %u bytes, %s", req->conn->dest_qpn,
		 rove_req_shown_id(req, wqe), wqe->length, what);
	rove_req_fail_wqe(req, reason);
}

/* The NAK is for acked_psn. It has @progressed if it also acknowledged something new. */
static void req_rcv_nak(struct rove_requester *req, u8 syndrome, bool progressed)
{
	switch (syndrome) {
	case ROVE_NAK_SEQUENCE:
		rove_req_on_sequence_nak(req, progressed);
		break;
	case ROVE_NAK_INVALID:
		req_fail_for_nak(req, ROVE_ERR_NAK_INVALID, "as invalid");
		break;
	case ROVE_NAK_ACCESS:
		req_fail_for_nak(req, ROVE_ERR_NAK_ACCESS, "for its key or its range");
		break;
	case ROVE_NAK_OPERATION:
		req_fail_for_nak(req, ROVE_ERR_NAK_OPERATION, "for a fault of its own");
		break;
	case ROVE_NAK_INVALID_XRC:
		req_fail_for_nak(req, ROVE_ERR_NAK_INVALID_XRC, "for its SRQ number");
		break;
	default:
		rove_req_on_rnr_nak(req, syndrome & ROVE_SYNDROME_DETAIL);
	}
}

static bool req_response_fits(const struct rove_requester *req, const struct rove_wqe *wqe,
			      const struct rove_packet *pkt, u32 psn, u32 offset)
{
	if (wqe->kind.traits & ROVE_IS_PLACEMENT)
		return rove_packet_operation(pkt) == ROVE_OP_READ_ONLY && !pkt->payload_len;
	if (!(wqe->kind.traits & pkt->traits & (ROVE_IS_READ | ROVE_IS_ATOMIC)))
		return false;
	if (pkt->traits & ROVE_IS_ATOMIC)
		return true;
	/* A resent READ may ask for any part, so FIRST and LAST may come at any PSN. */
	return pkt->payload_len == min(wqe->length - offset, req->conn->mtu) &&
	       ((pkt->traits & ROVE_IS_LAST) || !rove_reads_ends_request(&req->reads, psn));
}

/* Is no response missing, held or placed early, and has nothing been asked for again? */
static bool req_is_in_sequence(const struct rove_requester *req)
{
	return req->rec.state == ROVE_RECOVERY_OPEN && req->rec.next_psn == req->rec.highest_psn &&
	       !req->reorder.hole_ns && !req->ooo.count && !req->last_response.count &&
	       !req->reads.placed_count && !req->reads.has_gaps && !req->early_nak;
}

static enum rove_reason req_place_run(struct rove_requester *req, struct rove_mem *mem,
				      struct rove_rx *rx, const struct rove_packet *pkt, u32 psn,
				      u32 offset)
{
	if (!(pkt->traits & ROVE_IS_LAST) && psn == req->rec.acked_psn && req_is_in_sequence(req))
		rove_rx_allow_run(rx, pkt, rove_reads_middle_after(&req->reads, psn));
	return rove_mem_scatter(mem, rove_sq_oldest(&req->sq)->sges, offset, pkt->payload_len,
				IB_ACCESS_LOCAL_WRITE, rx);
}

/*
 * Places a READ response or an atomic's result, for @psn of the oldest request.
 * Any failure but a page fault fails the QP.
 */
static enum rove_reason req_place_response(struct rove_requester *req, struct rove_mem *mem,
					   struct rove_rx *rx, const struct rove_packet *pkt,
					   u32 psn)
{
	const struct rove_wqe *wqe = rove_sq_oldest(&req->sq);
	u32 offset = (psn - wqe->first_psn) * req->conn->mtu;
	enum rove_reason reason;

	if (unlikely(req->strict))
		rove_holds_check_oldest(req->strict);
	if (unlikely(!req_response_fits(req, wqe, pkt, psn, offset)))
		reason = rove_why(&req->conn->owner, ROVE_ERR_BAD_RESPONSE,
				  "a response from {peer}, with opcode %#x and %u bytes, does not fit request %llu at path MTU %u",
				  pkt->opcode, pkt->payload_len, rove_req_shown_id(req, wqe),
				  req->conn->mtu);
	else if (pkt->traits & ROVE_IS_ATOMIC)
		reason = rove_mem_store(mem, wqe->sges, &pkt->original, sizeof(u64));
	else
		reason = req_place_run(req, mem, rx, pkt, psn, offset);
	if (unlikely(reason && reason != ROVE_ERR_PAGE_FAULT))
		rove_req_fail_wqe(req, reason);
	return reason;
}

/* If a repair or a probe was waiting for this response, sees what it has shown. */
static void req_update_recovery(struct rove_requester *req)
{
	if (unlikely(req->rec.state != ROVE_RECOVERY_OPEN))
		rove_req_update_recovery(req);
}

static noinline void req_on_gap_filled(struct rove_requester *req, const struct rove_packet *pkt,
				       u32 psn)
{
	bool may_be_resent = (req->reorder.reported || req->rec.probes || req->reads.gone_back) &&
			     (ROVE_QUIRK_READ_RESUMES_WITH_MIDDLE || (pkt->traits & ROVE_IS_FIRST));

	rove_reorder_on_filled(&req->reorder, psn, may_be_resent, ktime_get_ns());
	if (psn != req->reorder.last_psn)
		return;
	req->gap_opcode = pkt->opcode;
	req->gap_began_request = !req->reads.part_way;
}

/*
 * With another opcode, one copy is the original and the other the answer. With the same
 * one, it may only be that rove's responder begins a resumed READ with two copies.
 */
static void req_on_gap_filled_again(struct rove_requester *req, const struct rove_packet *pkt,
				    u32 psn, u64 now_ns)
{
	bool is_alike = pkt->opcode == req->gap_opcode;

	if (!is_alike || !(pkt->traits & ROVE_IS_FIRST) || req->gap_began_request)
		rove_reorder_on_duplicate(&req->reorder, psn, is_alike, now_ns);
	if (req->reorder.wait_ns)
		rove_req_report_spurious(req, psn, now_ns);
}

/* The response at acked_psn has been placed, with so many @more in its run. */
static __always_inline void req_ack_response(struct rove_requester *req, u32 more)
{
	u32 psn = rove_reads_advance(&req->reads, req->rec.acked_psn, req->rec.next_psn);

	req_ack_wqe(req, rove_sq_oldest(&req->sq), psn + more);
}

/*
 * Places the READ's last packet, which was held, once all before it has come and a later response
 * has confirmed it (conn/ooo.h). Return: whether that has completed the READ.
 */
static noinline_for_stack bool req_place_last(struct rove_requester *req, struct rove_mem *mem,
					      struct rove_rx *current_rx)
{
	struct rove_ooo_packet *last = rove_ooo_first(&req->last_response);
	const struct rove_recovery *rec = &req->rec;
	struct rove_rx rx __uninitialized;
	bool placed;

	if (rove_psn_before(last->psn, rec->acked_psn))
		rove_ooo_purge(&req->last_response);
	if (!rove_req_holds_oldest(req) || !rove_conn_can_send(req->conn) ||
	    !rove_psn_within(req->reads.furthest_psn, rec->acked_psn + 1, rec->highest_psn))
		return false;

	/* The held packet uses an FPU section of its own. */
	rove_rx_end_fpu(current_rx);
	rove_ooo_remove(&req->last_response, last);
	rove_rx_replay(&rx, last->payload, last->pkt.payload_len);
	placed = !req_place_response(req, mem, &rx, &last->pkt, last->psn);
	rove_rx_end_fpu(&rx);
	rove_ooo_free(&req->last_response, last);
	if (placed)
		req_ack_response(req, 0);
	return placed;
}

static __always_inline void req_after_progress(struct rove_requester *req)
{
	req_update_recovery(req);
	if (unlikely(req->reads.has_gaps))
		rove_req_repair_next_gap(req);
}

/* The response at acked_psn has been placed. */
static __always_inline void req_accept_response(struct rove_requester *req, struct rove_mem *mem,
						struct rove_rx *rx)
{
	req_ack_response(req, rx->run.packets);
	if (unlikely(req->last_response.count)) {
		req_place_last(req, mem, rx);
		if (!rove_conn_can_send(req->conn))
			return;
	}
	req_after_progress(req);
}

static __always_inline void req_rcv_data(struct rove_requester *req, struct rove_mem *mem,
					 struct rove_rx *rx, const struct rove_packet *pkt)
{
	u32 psn = req->rec.acked_psn;
	enum rove_reason reason = req_place_response(req, mem, rx, pkt, psn);

	if (unlikely(reason == ROVE_ERR_PAGE_FAULT)) {
		/* Ask again once the page is in. That is no loss, and so uses up no retry. */
		rove_req_go_back(req, ROVE_RESEND_LOCAL);
		req->reads.gone_back = true;
		req->reads.last_ooo_psn = psn;
		req->state = ROVE_REQ_PAGE_WAIT;
		rove_conn_count(req->conn, ROVE_RX_DISCARDED);
	}
	if (unlikely(reason))
		return;

	if (unlikely(req->reorder.hole_ns))
		req_on_gap_filled(req, pkt, psn);
	req_accept_response(req, mem, rx);
}

/* A response has come for @psn, which is beyond a gap. */
static void req_note_furthest(struct rove_requester *req, u32 psn)
{
	const struct rove_recovery *rec = &req->rec;
	u32 furthest = req->reads.furthest_psn;

	if (!rove_psn_within(furthest, rec->acked_psn, rec->highest_psn))
		furthest = rec->acked_psn;
	req->reads.furthest_psn = rove_psn_within(psn, furthest, rec->highest_psn) ? psn : furthest;
}

/* The response at acked_psn may have come early. @pkt replaces it, or else confirms it. */
static noinline void req_pass_early(struct rove_requester *req, struct rove_mem *mem,
				    struct rove_rx *rx, const struct rove_packet *pkt)
{
	u32 acked_psn = req->rec.acked_psn, psn = rove_psn_widen(pkt->psn, acked_psn);

	if (!(pkt->traits & ROVE_IS_READ) || !rove_psn_within(psn, acked_psn, req->rec.highest_psn))
		return;
	if (rove_reads_unplace(&req->reads, acked_psn) && psn != acked_psn) {
		req_accept_response(req, mem, rx);
	} else if (rove_req_holds_oldest(req) && psn != acked_psn) {
		req_note_furthest(req, psn);
		if (req_place_last(req, mem, rx))
			req_after_progress(req);
	}
}

/*
 * A response from beyond a gap is placed only if it is part of the oldest READ.
 * The peer is going to execute that READ again for the gap. If the data of a
 * later request were kept, it could be older than the data that fills the gap.
 * The READ's last packet is held instead, because programs poll its last byte.
 */
static void req_rcv_out_of_order(struct rove_requester *req, struct rove_mem *mem,
				 struct rove_rx *rx, const struct rove_packet *pkt, u32 psn)
{
	u32 last_psn = rove_sq_oldest(&req->sq)->end_psn - 1;
	bool is_data = pkt->traits & ROVE_IS_READ;
	bool may_keep = is_data && rove_ooo_may_hold(&req->ooo);
	bool placed = false, held = false;

	if (may_keep && psn == last_psn && pkt->payload_len <= req->conn->mtu) {
		int err = rove_ooo_add(&req->last_response, rx, pkt, psn);

		if (err == -EEXIST)
			rove_ooo_purge(&req->last_response);
		held = !err;
	} else if (may_keep && rove_psn_before(psn, last_psn) &&
		   !rove_reads_unplace(&req->reads, psn) && !rove_fault_is_busy(&req->fault)) {
		enum rove_reason reason = req_place_response(req, mem, rx, pkt, psn);

		if (reason && reason != ROVE_ERR_PAGE_FAULT)
			return;
		placed = !reason;
	}
	if (placed)
		rove_reads_mark_placed(&req->reads, psn);
	else if (!held)
		rove_conn_count(req->conn, ROVE_RX_DISCARDED);
	rove_req_on_ooo_response(req, psn, is_data, placed);
}

/* Return: whether it has been queued, as the gap before it may yet fill by itself. */
static bool req_wait_for_gap(struct rove_requester *req, struct rove_rx *rx,
			     const struct rove_packet *pkt, u32 psn)
{
	const struct rove_recovery *rec = &req->rec;
	int err;

	if (!rove_reorder_on_hole(&req->reorder, ktime_get_ns()))
		return false;
	if (rec->state != ROVE_RECOVERY_OPEN || rec->next_psn != rec->highest_psn ||
	    req->reads.has_gaps || req->reads.gone_back || pkt->payload_len > req->conn->mtu ||
	    !rove_ooo_may_hold(&req->ooo)) {
		rove_reorder_give_up(&req->reorder);
		return false;
	}

	err = rove_ooo_add(&req->ooo, rx, pkt, psn);
	if (err)
		rove_conn_count(req->conn, ROVE_RX_DISCARDED);
	if (err == -EEXIST && rove_packet_operation(pkt) != ROVE_OP_ACK)
		rove_req_go_back(req, ROVE_RESEND_GAP);
	return true;
}

static bool req_syndrome_is_valid(const struct rove_conn *conn, const struct rove_packet *pkt)
{
	u8 last_nak = conn->service == ROVE_SERVICE_XRC ? ROVE_NAK_INVALID_XRC : ROVE_NAK_OPERATION;
	u8 class = rove_syndrome_class(pkt->syndrome);

	if (class == ROVE_CLASS_ACK)
		return true;
	return rove_packet_operation(pkt) == ROVE_OP_ACK &&
	       (class == ROVE_CLASS_RNR ||
		(pkt->syndrome >= ROVE_NAK_SEQUENCE && pkt->syndrome <= last_nak));
}

static bool req_is_ack(const struct rove_packet *pkt)
{
	return rove_packet_operation(pkt) == ROVE_OP_ACK &&
	       rove_syndrome_class(pkt->syndrome) == ROVE_CLASS_ACK;
}

static noinline void req_rcv_stale(struct rove_requester *req, const struct rove_packet *pkt,
				   u32 psn)
{
	bool has_data = rove_packet_operation(pkt) != ROVE_OP_ACK;
	u64 now_ns = ktime_get_ns();

	rove_conn_count(req->conn, ROVE_RX_DISCARDED);
	if (req->reorder.has_last && psn == req->reorder.last_psn && has_data)
		req_on_gap_filled_again(req, pkt, psn, now_ns);
	/* A NAK that comes after the answer to its packet was for one that was only late. */
	if (!has_data && pkt->syndrome == ROVE_NAK_SEQUENCE)
		req->reads.overtaking_end = req->rec.highest_psn;
	if (has_data ? psn != req->rec.undo.psn : !req_is_ack(pkt))
		return;
	if (ROVE_QUIRK_RESUMED_READ_BEGINS_TWICE && has_data && req->reads.resumed)
		req->reads.resumed = false;
	else if (rove_recovery_was_spurious(&req->rec, psn))
		rove_req_report_spurious(req, req->rec.undo.psn, now_ns);
}

static __always_inline void req_rcv_packet(struct rove_requester *req, struct rove_mem *mem,
					   struct rove_rx *rx, const struct rove_packet *pkt)
{
	bool has_data = rove_packet_operation(pkt) != ROVE_OP_ACK;
	u32 oldest_psn, psn;
	bool is_ack;

	if ((pkt->traits & ROVE_HAS_AETH) && unlikely(!req_syndrome_is_valid(req->conn, pkt))) {
		rove_conn_count(req->conn, ROVE_RX_MALFORMED);
		return;
	}
	if (unlikely(req->reads.placed_count || req->last_response.count)) {
		req_pass_early(req, mem, rx, pkt);
		if (!rove_conn_can_send(req->conn))
			return;
	}

	oldest_psn = req->rec.acked_psn;
	psn = rove_psn_widen(pkt->psn, oldest_psn);
	/* It is stale, or is for a packet that was never sent. */
	if (!rove_psn_within(psn, oldest_psn, req->rec.highest_psn)) {
		req_rcv_stale(req, pkt, psn);
		return;
	}

	is_ack = req_is_ack(pkt);
	if (unlikely(!rove_req_ack_up_to(req, psn + is_ack))) {
		/* A peer sends a fatal NAK only once, so keep it for when the gap has filled. */
		if (!has_data && pkt->syndrome > ROVE_NAK_SEQUENCE) {
			req->early_nak = pkt->syndrome;
			req->early_nak_psn = psn;
		}
		req_note_furthest(req, psn);
		if (!req_wait_for_gap(req, rx, pkt, psn))
			req_rcv_out_of_order(req, mem, rx, pkt, psn);
		return;
	}

	rove_ooo_on_in_order(&req->ooo);
	if (has_data) {
		req_rcv_data(req, mem, rx, pkt);
		if (unlikely(req->early_nak) && rove_conn_can_send(req->conn) &&
		    rove_req_ack_up_to(req, req->early_nak_psn) &&
		    req->rec.acked_psn == req->early_nak_psn)
			req_rcv_nak(req, req->early_nak, true);
	} else if (is_ack) {
		req_update_recovery(req);
	} else {
		req_rcv_nak(req, pkt->syndrome, psn != oldest_psn);
	}
}

/* Would rove_req_ack_up_to() stop before @end_psn? */
static bool req_gap_is_before(struct rove_requester *req, u32 end_psn)
{
	u32 index = req->sq.retired, psn = req->rec.acked_psn;

	for (; rove_psn_before(psn, end_psn); index++) {
		const struct rove_wqe *wqe = rove_sq_wqe(&req->sq, index);

		if (rove_wqe_needs_reply(wqe))
			return true;
		psn = wqe->end_psn;
	}
	return false;
}

/* Acts on the queued responses, as far as the next gap that is still being waited for. */
noinline_for_stack void rove_req_rcv_queued(struct rove_requester *req, struct rove_mem *mem)
{
	struct rove_rx rx __uninitialized;
	struct rove_ooo_packet *packet;

	while (rove_conn_can_send(req->conn) && (packet = rove_ooo_first(&req->ooo))) {
		const struct rove_packet *pkt = &packet->pkt;

		if (req_gap_is_before(req, packet->psn + req_is_ack(pkt)) &&
		    rove_reorder_on_hole(&req->reorder, ktime_get_ns()))
			break;
		rove_ooo_remove(&req->ooo, packet);
		rove_rx_replay(&rx, packet->payload, pkt->payload_len);
		req_rcv_packet(req, mem, &rx, pkt);
		rove_rx_end_fpu(&rx);
		rove_ooo_free(&req->ooo, packet);
	}
}

/*
 * A stray packet makes the peer ask for its next PSN. If that has not been sent yet, nothing is
 * lost, and the NAK is just an ACK of the PSN before it. The peer may send no other.
 */
static void req_take_nak_for_ack(const struct rove_requester *req, struct rove_packet *pkt)
{
	if (rove_packet_operation(pkt) != ROVE_OP_ACK || pkt->syndrome != ROVE_NAK_SEQUENCE ||
	    pkt->psn != (req->rec.highest_psn & ROVE_PSN_MASK))
		return;
	pkt->syndrome = ROVE_ACK;
	pkt->psn = (pkt->psn - 1) & ROVE_PSN_MASK;
}

/*
 * Without GRO, a step for each packet of a READ's response would cost 7% more. So the
 * task is left asleep while they just keep coming.
 * Its timer is due before any of the deadlines that their progress has moved.
 */
static bool req_can_sleep_on(const struct rove_requester *req, u32 reads_before)
{
	const struct rove_recovery *rec = &req->rec;

	return reads_before && req->reads.outstanding == reads_before && rec->newly_acked &&
	       rove_req_acks_can_wait(req, rec->newly_acked) &&
	       rec->state == ROVE_RECOVERY_OPEN && rec->next_psn == rec->highest_psn &&
	       !req->reorder.hole_ns;
}

/*
 * Takes a batch of responses from the peer. For @marked, see rove_requester_rcv().
 * Return: whether the task has work to do.
 */
bool rove_req_rcv_batch(struct rove_requester *req, struct rove_mem *mem,
			struct rove_rx_batch *batch, bool *marked)
{
	const struct rove_conn *conn = req->conn;
	u32 reads = req->reads.outstanding;
	bool probing = req->deadlines[ROVE_TIMER_PROBE];

	rove_ooo_note_source(&req->ooo, batch->rx);
	do {
		req_take_nak_for_ack(req, batch->pkt);
		req_rcv_packet(req, mem, batch->rx, batch->pkt);
		if (unlikely(req->ooo.count)) {
			/* The queued packets use an FPU section of their own. */
			rove_rx_end_fpu(batch->rx);
			rove_req_rcv_queued(req, mem);
		}
	} while (rove_conn_can_send(conn) && rove_rx_batch_next(batch, conn, ROVE_IS_RESPONSE));
	if (unlikely(*marked) && rove_conn_obeys_cnps(conn)) {
		rove_cwnd_on_mark(&req->cwnd, ktime_get_ns());
		*marked = rove_cc_is_dcqcn(&conn->port->settings.cc);
	}
	if (!req_can_sleep_on(req, reads))
		return true;
	if (probing && req->rec.loss_ns)
		rove_req_start_probe_timer(req, ktime_get_ns());
	return false;
}
