// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Sorts a connected QP's requests by their PSN. On RC and XRC:
 *
 *	PSN		what is done			answer
 *	expected	executed, with any queued	ACK, if it has AckReq
 *			packets that follow it
 *	later		queued, if conn/ooo.h's rules	one sequence NAK for each hole,
 *			allow it			unless it fills in time
 *	earlier		not executed again		ACK, or the saved reply
 */
#include "compat/compiler.h"
#include "proto/quirks.h"
#include "responder/execute.h"
#include "responder/input.h"
#include "responder/recvq.h"
#include "responder/replies.h"

/*
 * The widest hole behind which requests are held. Bit errors and a queue's random drops
 * leave holes of a packet or two. On a path that reorders, a whole train may be overtaken.
 */
#define MAX_LOST	8
#define MAX_LATE	ROVE_TRAIN_MAX_PACKETS

static void resp_advance_psn(struct rove_responder *resp, const struct rove_rx *rx,
			     const struct rove_packet *pkt)
{
	bool last = pkt->traits & ROVE_IS_LAST;

	if (pkt->traits & ROVE_IS_READ)
		resp->expected_psn += rove_psn_count(pkt->dma_len, resp->conn->mtu);
	else
		resp->expected_psn += 1 + rx->run.packets;
	resp->message = last ? 0 : pkt->traits & (ROVE_IS_SEND | ROVE_IS_WRITE);
	resp->msn += last;
}

/*
 * On UC, a lost or refused packet costs its whole message, and the next starts afresh.
 * Return: false if it is to be tried again after a page fault.
 */
bool rove_resp_try_unreliable(struct rove_responder *resp, struct rove_mem *mem, struct rove_rx *rx,
			      const struct rove_packet *pkt)
{
	u32 psn = rove_psn_widen(pkt->psn, resp->expected_psn);
	enum rove_reason reason;

	if (psn != resp->expected_psn) {
		rove_conn_count(resp->conn, ROVE_OUT_OF_SEQUENCE);
		rove_why(&resp->conn->owner, ROVE_ERR_PSN,
			 "a packet from {peer} has PSN %u and not %u, so a message is lost",
			 pkt->psn, resp->expected_psn & ROVE_PSN_MASK);
	}
	if (psn != resp->expected_psn || (pkt->traits & ROVE_IS_FIRST))
		resp->message = 0;
	resp->expected_psn = psn;

	reason = rove_resp_execute(resp, mem, rx, pkt);
	if (likely(!reason))
		resp_advance_psn(resp, rx, pkt);
	if (likely(!reason) || reason == ROVE_ERR_PAGE_FAULT)
		return !reason;
	rove_conn_count(resp->conn, ROVE_RX_DISCARDED);
	resp->expected_psn++;
	resp->message = 0;
	rove_resp_fail_on_bad_recv(resp);
	return true;
}

static void resp_rcv_unreliable(struct rove_responder *resp, struct rove_mem *mem,
				struct rove_rx *rx, const struct rove_packet *pkt)
{
	if (likely(!resp->ooo.count && rove_resp_try_unreliable(resp, mem, rx, pkt)))
		return;
	if (!rove_ooo_append(&resp->ooo, rx, pkt))
		rove_conn_count(resp->conn, ROVE_RX_DISCARDED);
}

/* For the packet at expected_psn. Return: false if it has been refused, with a NAK. */
static bool resp_execute_next(struct rove_responder *resp, struct rove_mem *mem,
			      struct rove_rx *rx, const struct rove_packet *pkt)
{
	enum rove_reason reason = rove_resp_execute(resp, mem, rx, pkt);

	resp->nak_sent = reason;
	if (unlikely(reason)) {
		rove_conn_count(resp->conn, ROVE_RX_DISCARDED);
		rove_resp_queue_nak(resp, reason, rove_reasons[reason].nak == ROVE_CLASS_RNR ?
				    rove_resp_retry_psn(resp) : resp->expected_psn);
		rove_resp_close_ooo(resp);
		return false;
	}
	resp->ooo_closed = false;
	resp_advance_psn(resp, rx, pkt);
	return true;
}

/* A reply acknowledges all before it. */
static bool resp_wants_ack(const struct rove_packet *pkt, bool earlier_did)
{
	return (earlier_did || pkt->ack_request) && !(pkt->traits & ROVE_NEEDS_REPLY);
}

/* Is the packet at expected_psn held, while no later one has come to confirm it? */
static bool resp_waits_to_be_passed(struct rove_responder *resp)
{
	return resp->ooo.count && rove_ooo_first(&resp->ooo)->psn == resp->expected_psn &&
	       resp->passed_psn == resp->expected_psn;
}

/* Return: false if one of them has been refused. *@wants_ack is updated for those executed. */
static noinline_for_stack bool resp_execute_queued(struct rove_responder *resp,
						   struct rove_mem *mem, bool *wants_ack)
{
	struct rove_rx rx __uninitialized;
	struct rove_ooo_packet *packet;
	u64 now_ns = ktime_get_ns();
	bool accepted = true;

	resp->ooo_deadline_ns = 0;
	while (accepted && rove_conn_can_recv(resp->conn) &&
	       (packet = rove_ooo_first(&resp->ooo)) &&
	       !rove_psn_before(resp->expected_psn, packet->psn) &&
	       !resp_waits_to_be_passed(resp)) {
		if (now_ns >= packet->arrived_ns + ROVE_OOO_LIFETIME_NS) {
			rove_resp_close_ooo(resp);
			break;
		}
		rove_ooo_remove(&resp->ooo, packet);
		/* If not, a READ has taken this PSN, or the peer has sent it again. */
		if (packet->psn == resp->expected_psn) {
			rove_rx_replay(&rx, packet->payload, packet->pkt.payload_len);
			accepted = resp_execute_next(resp, mem, &rx, &packet->pkt);
			rove_rx_end_fpu(&rx);
			*wants_ack = resp_wants_ack(&packet->pkt, *wants_ack);
		}
		rove_ooo_free(&resp->ooo, packet);
	}
	return accepted;
}

/* @pkt, at @psn, has just been executed, and later ones had come before it. */
static noinline void resp_on_hole_filled(struct rove_responder *resp, struct rove_mem *mem,
					 const struct rove_packet *pkt, u32 psn)
{
	bool was_late = rove_reorder_is_waiting(&resp->reorder);
	bool is_asking = resp_wants_ack(pkt, false);
	bool is_repair = !was_late && is_asking, wants_ack = is_asking;
	u32 end_psn = resp->expected_psn;
	u64 now_ns = ktime_get_ns();
	bool dequeued;

	/* A resent packet has AckReq. But so has every READ, and one in time is only late. */
	if (resp->reorder.hole_ns)
		rove_reorder_on_filled(&resp->reorder, psn, was_late ? is_asking : pkt->ack_request,
				       now_ns);
	if (!resp_execute_queued(resp, mem, &wants_ack))
		return;
	dequeued = resp->expected_psn != end_psn;
	if (dequeued && !was_late) {
		resp->filled_psn = psn;
		resp->dequeued_end = resp->expected_psn;
	}
	resp->has_gap = !rove_psn_before(resp->furthest_psn, resp->expected_psn);
	/* The requester may be going back N, and so is going to send the next hole too. */
	if (ROVE_QUIRK_ACK_MUST_NOT_OVERTAKE && !was_late && !is_repair)
		return;

	/*
	 * The requester answers this ACK with the next packet, or with the held one if it knows of
	 * a loss. If it does neither, the held one is asked for after a slow round trip.
	 */
	if (resp_waits_to_be_passed(resp)) {
		if (was_late)
			rove_reorder_await_round_trip(&resp->reorder, now_ns);
		rove_resp_queue_ack(resp, ROVE_ACK, resp->expected_psn - 1);
		return;
	}

	/*
	 * A NAK asks for the next hole alone. If nothing was queued, a plain ACK
	 * makes the requester go back N, which is then what is needed. It also does
	 * that if it stops at the repair, so then the next hole is not waited for.
	 */
	if (resp->has_gap && (dequeued || resp->ooo.count) &&
	    !(rove_reorder_on_hole(&resp->reorder, now_ns) && resp->ooo.count &&
	      (dequeued || was_late)))
		rove_resp_nak_hole(resp);
	else if (wants_ack)
		rove_resp_queue_ack(resp, ROVE_ACK, resp->expected_psn - 1);
}

static void resp_rcv_in_order(struct rove_responder *resp, struct rove_mem *mem, struct rove_rx *rx,
			      const struct rove_packet *pkt, u32 psn)
{
	if (unlikely(!resp_execute_next(resp, mem, rx, pkt)))
		return;
	rove_ooo_on_in_order(&resp->ooo);
	if (unlikely(resp->has_gap)) {
		/* The queued packets use an FPU section of their own. */
		rove_rx_end_fpu(rx);
		resp_on_hole_filled(resp, mem, pkt, psn);
	} else if (resp_wants_ack(pkt, rx->run.wants_ack)) {
		rove_resp_queue_ack(resp, ROVE_ACK, psn + rx->run.packets);
	}
}

/* Could losses, or this path's reordering, have left the hole before @psn? */
static bool resp_hole_is_narrow(const struct rove_responder *resp, u32 psn)
{
	u32 widest = resp->reorder.wait_ns ? MAX_LATE : MAX_LOST;

	return !rove_psn_before(resp->passed_psn + widest, psn) &&
	       psn - resp->expected_psn < rove_max_in_flight(resp->conn->mtu);
}

/*
 * A packet has come for @psn. If it goes past one that was waiting for that, executes that one.
 * Return: false if that one has been refused.
 */
static noinline bool resp_pass_held_packet(struct rove_responder *resp, struct rove_mem *mem,
					   struct rove_rx *rx, u32 psn)
{
	bool wants_ack = false;

	if (!resp_waits_to_be_passed(resp) || !rove_psn_before(resp->expected_psn, psn) ||
	    !resp_hole_is_narrow(resp, psn))
		return true;

	resp->passed_psn = psn;
	rove_reorder_cancel(&resp->reorder);
	rove_rx_end_fpu(rx);
	if (!resp_execute_queued(resp, mem, &wants_ack) || !rove_conn_can_recv(resp->conn))
		return false;
	resp->has_gap = !rove_psn_before(resp->furthest_psn, resp->expected_psn);
	if (wants_ack)
		rove_resp_queue_ack(resp, ROVE_ACK, resp->expected_psn - 1);
	return true;
}

/* @waits if the hole before it has not been reported yet. */
static void resp_try_to_hold(struct rove_responder *resp, struct rove_rx *rx,
			     const struct rove_packet *pkt, u32 psn, bool waits)
{
	int err;

	if (!resp->ooo.count)
		resp->passed_psn = resp->expected_psn;
	if (resp->ooo_closed || !rove_ooo_may_hold(&resp->ooo) || !resp_hole_is_narrow(resp, psn))
		return;
	if (rove_psn_before(resp->passed_psn, psn))
		resp->passed_psn = psn;

	/* After a NAK, resending a READ or an atomic costs less than answering it twice. */
	if ((!waits && (pkt->traits & ROVE_NEEDS_REPLY)) ||
	    !rove_payload_fits_mtu(pkt, resp->conn->mtu))
		return;
	err = rove_ooo_add(&resp->ooo, rx, pkt, psn);
	if (!err)
		rove_conn_count(resp->conn, ROVE_HELD_PACKETS);
	else if (err == -EEXIST)
		rove_resp_close_ooo(resp);
}

static void resp_rcv_out_of_order(struct rove_responder *resp, struct rove_rx *rx,
				  const struct rove_packet *pkt, u32 psn)
{
	bool waits = !resp->nak_sent && rove_reorder_on_hole(&resp->reorder, ktime_get_ns());

	rove_conn_count(resp->conn, ROVE_OUT_OF_SEQUENCE);
	resp_try_to_hold(resp, rx, pkt, psn, waits);
	if (!resp->has_gap || rove_psn_before(resp->furthest_psn, psn))
		resp->furthest_psn = psn;
	resp->has_gap = true;

	if (!resp->nak_sent && !(waits && resp->ooo.count))
		rove_resp_nak_hole(resp);
}

/* Might this duplicate be part of a go-back-N, for packets that had been queued? */
static bool resp_may_be_going_back(const struct rove_responder *resp, u32 psn)
{
	return resp->dequeued_end != resp->filled_psn &&
	       rove_psn_within(psn, resp->filled_psn - ROVE_MAX_IN_FLIGHT, resp->dequeued_end);
}

/* A pending NAK acknowledges as much, and must not be replaced. */
static void resp_ack_duplicate(struct rove_responder *resp, const struct rove_packet *pkt, u32 psn)
{
	bool going_back = resp_may_be_going_back(resp, psn);

	if (resp->ack.pending && resp->ack.syndrome != ROVE_ACK)
		return;
	if (pkt->ack_request ||
	    ((pkt->traits & ROVE_IS_LAST) && !(ROVE_QUIRK_NO_ACK_WHILE_GOING_BACK && going_back)))
		rove_resp_queue_ack(resp, ROVE_ACK, resp->expected_psn - 1);
	else if (ROVE_QUIRK_NAK_NEEDS_EARLIER_ACK && going_back && psn == resp->filled_psn + 1 &&
		 !resp->ack.pending)
		rove_resp_queue_ack(resp, ROVE_ACK, psn);
	rove_sender_on_duplicate(&resp->sender);
}

static void resp_rcv_duplicate(struct rove_responder *resp, const struct rove_packet *pkt, u32 psn)
{
	rove_conn_count(resp->conn, ROVE_DUPLICATE_REQUESTS);
	if (resp->reorder.has_last)
		rove_reorder_on_duplicate(&resp->reorder, psn,
					  pkt->ack_request || psn == resp->duplicate_psn + 1,
					  ktime_get_ns());
	/* It has started over a second time with nothing new, so the answers are not arriving. */
	if (resp->duplicate_at == resp->expected_psn && !rove_psn_before(resp->duplicate_psn, psn))
		rove_sender_repath(&resp->sender);
	resp->duplicate_psn = psn;
	resp->duplicate_at = resp->expected_psn;
	/* If a reply still lacks its page, trying it again draws another RNR NAK. */
	resp->replies.lacks_page = false;

	if (pkt->traits & ROVE_NEEDS_REPLY)
		rove_replies_on_duplicate(resp, pkt, psn);
	else
		resp_ack_duplicate(resp, pkt, psn);
}

static void resp_rcv_packet(struct rove_responder *resp, struct rove_mem *mem, struct rove_rx *rx,
			    const struct rove_packet *pkt)
{
	u32 psn = rove_psn_widen(pkt->psn, resp->expected_psn);

	if (unlikely(resp->refusal)) {
		rove_conn_count(resp->conn, ROVE_RX_DISCARDED);
		return;
	}
	if (unlikely(!resp->established)) {
		resp->established = true;
		/* One that is a little ahead has only lost those before it. */
		if (psn - resp->expected_psn > ROVE_TRAIN_MAX_PACKETS &&
		    rove_conn_is_reliable(resp->conn))
			rove_why(&resp->conn->owner, ROVE_ERR_PSN,
				 "the first request from {peer} has PSN %u, and rq_psn is %u",
				 pkt->psn, resp->expected_psn & ROVE_PSN_MASK);
		if (rove_conn_state(resp->conn) == IB_QPS_RTR)
			rove_conn_event(resp->conn, IB_EVENT_COMM_EST);
	}

	if (resp->conn->service == ROVE_SERVICE_UC)
		resp_rcv_unreliable(resp, mem, rx, pkt);
	else if (unlikely(resp->ooo.count) && !resp_pass_held_packet(resp, mem, rx, psn))
		rove_conn_count(resp->conn, ROVE_RX_DISCARDED);
	else if (likely(psn == resp->expected_psn))
		resp_rcv_in_order(resp, mem, rx, pkt, psn);
	else if (rove_psn_before(psn, resp->expected_psn))
		resp_rcv_duplicate(resp, pkt, psn);
	else
		resp_rcv_out_of_order(resp, rx, pkt, psn);
}

/* Has the task anything to send, or a timer to start? */
static bool resp_has_work(const struct rove_responder *resp)
{
	return resp->ack.pending || rove_replies_pending(&resp->replies) || resp->late ||
	       (resp->ooo.count &&
		(!resp->ooo_deadline_ns || rove_reorder_is_waiting(&resp->reorder)));
}

/* Takes a batch of requests from the peer. Return: whether the task has work to do. */
bool rove_resp_rcv_batch(struct rove_responder *resp, struct rove_mem *mem,
			 struct rove_rx_batch *batch)
{
	const struct rove_conn *conn = resp->conn;

	/* The requests that are held may be from before the peer started afresh. */
	if (rove_ooo_note_source(&resp->ooo, batch->rx) && rove_conn_is_reliable(conn))
		rove_resp_close_ooo(resp);
	do {
		resp_rcv_packet(resp, mem, batch->rx, batch->pkt);
	} while (rove_conn_can_recv(conn) && rove_rx_batch_next(batch, conn, 0));
	return resp_has_work(resp);
}
