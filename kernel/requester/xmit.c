// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Turns a connected QP's work requests into packets, as far as the gate allows. A train has
 * either the next packets of the send queue, or those of a repair (see recovery.h).
 */
#include "conn/trace.h"
#include "mem/kinds.h"
#include "requester/congestion.h"
#include "requester/gate.h"
#include "requester/input.h"
#include "requester/retransmit.h"
#include "requester/timers.h"
#include "requester/wqe.h"
#include "requester/xmit.h"

/* Return: the request that next_psn is in; or NULL, and then *@status says why. */
static struct rove_wqe *req_current_wqe(struct rove_requester *req, struct rove_mem *mem,
					enum rove_task_status *status)
{
	struct rove_wqe *wqe;

	if (req->sending != req->sq.fetched)
		return rove_sq_wqe(&req->sq, req->sending);

	wqe = rove_req_fetch_wqe(req, mem, status);
	if (wqe) {
		wqe->first_psn = req->rec.next_psn;
		wqe->end_psn = req->rec.next_psn;
		if (!(wqe->kind.traits & ROVE_IS_LOCAL))
			wqe->end_psn += rove_psn_count(wqe->length, req->conn->mtu);
	}
	return wqe;
}

/*
 * Return: the length of the next READ request, if a READ has so many PSNs left to ask for. It is at
 * most half the window, so that one chunk is on its way while the next is asked for. Otherwise it
 * is a train or a quantum, unless the QP may have too few requests to use its part of the window.
 */
static u32 req_new_chunk(const struct rove_requester *req, u32 psns_left)
{
	const struct rove_cwnd_user *user = &req->cwnd;
	u32 cwnd = rove_cwnd_size(user), requests = max(req->reads.limit, 1U);
	bool arbitrates = rove_cwnd_arbitrates(user);
	u32 needed = 2 * (cwnd - min(rove_cwnd_others(user), cwnd)) / requests;
	u32 usual = arbitrates ? rove_cwnd_quantum(user) : ROVE_READ_CHUNK;
	u32 most = requests > 1 || arbitrates ? max(cwnd / 2, 1U) : cwnd;

	return min3(psns_left, most, clamp(needed, usual, ROVE_READ_CHUNK_MAX));
}

/*
 * An adapter sends one request for each READ, and a responder may have been given no more
 * resources than that needs. So chunks may not outnumber the READs that have been posted.
 */
static void req_limit_reads(struct rove_requester *req, const struct rove_wqe *wqe)
{
	struct rove_reads *reads = &req->reads;
	u32 psns = wqe->end_psn - wqe->first_psn;

	/* The highest limit gives the shortest chunks. */
	reads->limit = req->conn->max_rd_atomic;
	reads->may_be_split = (reads->may_be_split && reads->outstanding) ||
			      req->rec.next_psn != wqe->first_psn ||
			      psns > req_new_chunk(req, psns);
	if (reads->may_be_split)
		reads->limit = rove_sq_count_reads(&req->sq, reads->limit);
}

/* A packet takes one PSN, but a READ request takes one for each packet of its response. */
static u32 req_next_packet_psns(const struct rove_requester *req, const struct rove_wqe *wqe)
{
	u32 psn = req->rec.next_psn;

	if (!(wqe->kind.traits & ROVE_IS_READ))
		return 1;
	if (psn != req->rec.highest_psn)
		return rove_reads_old_chunk(&req->reads, psn, false);
	return req_new_chunk(req, wqe->end_psn - psn);
}

/* Must the request wait for earlier READs and atomics? */
static bool req_awaits_replies(const struct rove_requester *req, const struct rove_wqe *wqe)
{
	const struct rove_reads *reads = &req->reads;

	if (!reads->outstanding)
		return false;
	/* After a response was discarded the requester goes back, so more would be sent twice. */
	return ((wqe->wr.flags & ROVE_SEND_FENCE) && req->rec.next_psn == wqe->first_psn) ||
	       (rove_wqe_needs_reply(wqe) && reads->outstanding >= reads->limit) ||
	       unlikely(reads->discarded);
}

/* Return: whether the step may add a packet that takes @psns. If not, *@status says why. */
static __always_inline bool req_may_add(struct rove_requester *req, u32 psns, bool is_repair,
					struct rove_step *step, enum rove_task_status *status)
{
	*status = req->gate.granted ? ROVE_TASK_MORE : ROVE_TASK_BLOCKED;
	return req->gate.granted ? psns <= rove_req_gate_left(req) :
				   rove_req_gate(req, psns, is_repair, step);
}

/*
 * The short last packet of a message ends its train, so with AckReq each such
 * message would cost an ACK. If another message is going to be sent at once,
 * this one goes without AckReq, and that one's ACK covers both.
 */
static bool req_can_skip_ackreq(const struct rove_requester *req)
{
	return req->rec.next_psn == req->rec.highest_psn && req->rec.state == ROVE_RECOVERY_OPEN &&
	       !rove_sender_is_paced(&req->sender) && !req->strict &&
	       rove_sq_data_is_next(&req->sq);
}

/*
 * The last packet went without AckReq, as another WQE was to follow. If that one
 * failed, waits for a page or was stopped by SQD, no ACK will come.
 */
static bool req_ackreq_is_missing(const struct rove_requester *req)
{
	return req->sending != req->sq.retired && !rove_recovery_ack_due(&req->rec) &&
	       rove_recovery_in_flight(&req->rec);
}

static u32 req_offset_of(const struct rove_requester *req, const struct rove_wqe *wqe, u32 psn)
{
	return (psn - wqe->first_psn) * req->conn->mtu;
}

static void req_init_data_headers(const struct rove_requester *req, const struct rove_wqe *wqe,
				  u32 psn, u32 offset, struct rove_packet *pkt)
{
	const struct rove_conn *conn = req->conn;
	bool last = psn + 1 == wqe->end_psn;
	u8 opcode = conn->service | rove_data_operation(wqe->kind.traits, !offset, last);

	rove_packet_init(pkt, opcode, conn->dest_qpn, psn, last ? wqe->length - offset : conn->mtu);
	pkt->dma_len = wqe->length;
	if (last)
		rove_wqe_set_last_headers(wqe, pkt);
	if (conn->service != ROVE_SERVICE_UC)
		pkt->ack_request = (last && !(offset && req_can_skip_ackreq(req))) ||
				   !rove_req_until_ackreq(req);
}

static __always_inline void req_init_headers(const struct rove_requester *req,
					     const struct rove_wqe *wqe, u32 psn, u32 psns,
					     struct rove_packet *pkt)
{
	const struct rove_send_remote *remote = &wqe->wr.remote;
	bool adds = wqe->kind.operation == ROVE_OP_FETCH_ADD;
	const struct rove_conn *conn = req->conn;
	u32 offset = req_offset_of(req, wqe, psn);

	pkt->addr = remote->addr + offset;
	pkt->rkey = remote->rkey;
	pkt->srqn = wqe->wr.srqn;
	if (!rove_wqe_needs_reply(wqe)) {
		req_init_data_headers(req, wqe, psn, offset, pkt);
		return;
	}

	rove_packet_init(pkt, conn->service | wqe->kind.operation, conn->dest_qpn, psn,
			 wqe->kind.operation == ROVE_OP_ATOMIC_WRITE ? wqe->length : 0);
	pkt->ack_request = true;
	pkt->dma_len = min(wqe->length - offset, psns * conn->mtu);
	if (pkt->traits & ROVE_HAS_FETH) {
		pkt->dma_len = wqe->wr.flush.length;
		pkt->placement = wqe->wr.flush.placement;
		pkt->selectivity = wqe->wr.flush.selectivity;
	}
	pkt->swap_add = adds ? remote->compare_add : remote->swap;
	pkt->compare = adds ? 0 : remote->compare_add;
}

static __always_inline void req_advance_psn(struct rove_requester *req, u32 packets, u32 psns,
					    bool ack_request, u64 now_ns)
{
	struct rove_recovery *rec = &req->rec;
	bool is_resent = rec->next_psn != rec->highest_psn;

	if (unlikely(is_resent))
		rove_counters_add(rove_conn_counters(req->conn), ROVE_RESENT_PACKETS, packets);
	if (ack_request && req->gate.may_time &&
	    rove_recovery_should_time(rec, rove_cwnd_size(&req->cwnd)))
		rove_recovery_time(rec, rec->next_psn, is_resent, now_ns);
	rove_recovery_on_sent(rec, psns, ack_request);
	req->gate.used += psns;
}

/* Completions come in order, so a request with an error waits until it is the oldest. */
static enum rove_task_status req_stop_at(struct rove_requester *req, enum rove_reason reason)
{
	if (reason == ROVE_ERR_PAGE_FAULT || req->sending != req->sq.retired)
		return ROVE_TASK_BLOCKED;
	rove_req_fail_wqe(req, reason);
	return ROVE_TASK_MORE;
}

static bool req_change_key(const struct rove_conn *conn, const struct rove_send_wqe *wr)
{
	if (wr->opcode == IB_WR_LOCAL_INV)
		return rove_key_invalidate(conn->port, conn->pd, wr->invalidate_key, conn->qpn);
	if (wr->opcode == IB_WR_BIND_MW)
		return rove_window_key_bind(conn->port, conn->pd, conn->qpn, &wr->bind);
	return rove_fast_key_register(conn->port, conn->pd, &wr->bind);
}

static enum rove_reason req_explain_key_change(const struct rove_conn *conn,
					       const struct rove_send_wqe *wr)
{
	if (wr->opcode == IB_WR_LOCAL_INV)
		return rove_why(&conn->owner, ROVE_ERR_KEY_CHANGE,
				"key %#x cannot be invalidated: only a type 2 window that this QP has bound, or a fast MR of its PD, can",
				wr->invalidate_key);
	return rove_why(&conn->owner, ROVE_ERR_KEY_CHANGE,
			"key %#x cannot be bound to %llu bytes of MR %#x: it is bound already, or the MR lacks the range or the rights",
			wr->bind.key, wr->bind.length, wr->bind.mr_key);
}

/*
 * LOCAL_INV, BIND_MW and REG_MR send nothing, and are executed once, however
 * often the requests around them are resent. With a fence, one waits for the
 * earlier requests, as they may still need the key that it changes.
 */
static enum rove_task_status req_execute_local(struct rove_requester *req, struct rove_wqe *wqe)
{
	if (!wqe->executed) {
		if ((wqe->wr.flags & ROVE_SEND_FENCE) && req->sending != req->sq.retired)
			return ROVE_TASK_BLOCKED;
		if (!req_change_key(req->conn, &wqe->wr)) {
			wqe->error = req_explain_key_change(req->conn, &wqe->wr);
			return req_stop_at(req, wqe->error);
		}
		wqe->executed = true;
	}
	req->sending++;
	rove_req_complete_local(req);
	return ROVE_TASK_MORE;
}

/* Return: how many packets like @pkt, which is for next_psn, may follow it. */
static u32 req_run_room(const struct rove_requester *req, const struct rove_wqe *wqe,
			const struct rove_packet *pkt)
{
	u32 packets = min(rove_req_gate_left(req), wqe->end_psn - 1 - pkt->psn);

	if ((pkt->traits & (ROVE_IS_FIRST | ROVE_IS_LAST)) || pkt->ack_request)
		return 0;
	if (req->conn->service != ROVE_SERVICE_UC)
		packets = min(packets, rove_req_until_ackreq(req));
	if (unlikely(pkt->psn != req->rec.highest_psn))
		packets = min(packets, req->rec.highest_psn - pkt->psn);
	return packets - 1;
}

static enum rove_task_status req_add_packets(struct rove_requester *req, struct rove_mem *mem,
					     struct rove_train *train, struct rove_step *step)
{
	enum rove_task_status status;
	struct rove_wqe *wqe;

	while ((wqe = req_current_wqe(req, mem, &status))) {
		u32 psn = req->rec.next_psn, packets = train->packets;
		enum rove_reason reason;
		struct rove_packet pkt;
		u32 psns;

		if (unlikely(wqe->error))
			return req_stop_at(req, wqe->error);
		if (wqe->kind.traits & ROVE_IS_LOCAL) {
			rove_step_charge(step, 1, 0);
			return req_execute_local(req, wqe);
		}
		if (rove_wqe_needs_reply(wqe))
			req_limit_reads(req, wqe);
		if (req_awaits_replies(req, wqe))
			return ROVE_TASK_BLOCKED;
		psns = req_next_packet_psns(req, wqe);
		if (!req_may_add(req, psns, false, step, &status))
			return status;

		req_init_headers(req, wqe, psn, psns, &pkt);
		if (!rove_train_fits(train, &pkt))
			return ROVE_TASK_MORE;
		reason = rove_wqe_add_run(wqe, mem, req_offset_of(req, wqe, psn), &pkt,
					  req_run_room(req, wqe, &pkt), train);
		if (unlikely(reason))
			return req_stop_at(req, reason);

		packets = train->packets - packets;
		req_advance_psn(req, packets, packets * psns, pkt.ack_request, step->now_ns);
		if (req->rec.next_psn == wqe->end_psn)
			req->sending++;
		if (rove_wqe_needs_reply(wqe))
			rove_reads_on_request(&req->reads, req->rec.next_psn - 1);

		/* Over a veth or the loopback, this CPU also produces and receives the response. */
		if (pkt.traits & ROVE_IS_READ)
			rove_step_charge(step, 0, pkt.dma_len);
	}
	return status;
}

/* Resends just the packets of a repair or a probe, each with AckReq. */
static enum rove_task_status req_add_repair_packets(struct rove_requester *req,
						    struct rove_mem *mem, struct rove_train *train,
						    struct rove_step *step)
{
	u32 index = req->sq.retired;
	enum rove_task_status status;

	while (rove_recovery_repair_due(&req->rec)) {
		struct rove_wqe *wqe = rove_sq_wqe(&req->sq, index);
		u32 psn = req->rec.repair_psn;
		enum rove_reason reason;
		struct rove_packet pkt;
		u32 psns = 1;

		if (!rove_psn_before(psn, wqe->end_psn)) {
			index++;
			continue;
		}
		if (wqe->kind.traits & ROVE_IS_READ)
			psns = rove_reads_old_chunk(&req->reads, psn, true);
		if (!req_may_add(req, psns, true, step, &status))
			return status;
		req->reads.resumed = req->reads.part_way &&
				     rove_reads_ends_request(&req->reads, psn + psns - 1);
		req_init_headers(req, wqe, psn, psns, &pkt);
		pkt.ack_request = true;
		if (!rove_train_fits(train, &pkt))
			break;

		reason = rove_wqe_add_run(wqe, mem, req_offset_of(req, wqe, psn), &pkt, 0, train);
		if (reason == ROVE_ERR_PAGE_FAULT)
			return ROVE_TASK_BLOCKED;
		if (reason) {
			/* Its memory has gone. Go back, so that it fails in its turn. */
			rove_req_go_back(req, ROVE_RESEND_LOCAL);
			break;
		}
		rove_recovery_on_resent(&req->rec, psns, rove_wqe_needs_reply(wqe), step->now_ns);
		rove_conn_count(req->conn, ROVE_RESENT_PACKETS);
		req->deadlines[ROVE_TIMER_PROBE] = 0;
		req->gate.used += psns;
	}
	return ROVE_TASK_MORE;
}

static enum rove_xmit_kind req_xmit_kind(const struct rove_requester *req)
{
	if (req->conn->service == ROVE_SERVICE_UC)
		return ROVE_XMIT_UNRELIABLE;
	return rove_req_can_retransmit(req) ? ROVE_XMIT_RELIABLE : ROVE_XMIT_NO_RETRY;
}

static enum rove_task_status req_fill_train(struct rove_requester *req, struct rove_mem *mem,
					    struct rove_train *train, struct rove_step *step)
{
	enum rove_task_status status;

	rove_sender_open(&req->sender, train, req_xmit_kind(req), step->now_ns);
	if (unlikely(rove_recovery_repair_due(&req->rec)))
		status = req_add_repair_packets(req, mem, train, step);
	else
		status = req_add_packets(req, mem, train, step);
	rove_sender_close(&req->sender, train, step);
	if (status == ROVE_TASK_MORE || likely(!req_ackreq_is_missing(req)) || req->gate.hold ||
	    !rove_conn_is_reliable(req->conn))
		return status;
	rove_req_go_back(req, ROVE_RESEND_LOCAL);
	return ROVE_TASK_MORE;
}

/* A fast path for the step after the last ACK, which has nothing to send and no deadline. */
static bool req_goes_idle(struct rove_requester *req)
{
	struct rove_sq *sq = &req->sq;

	return !rove_sq_oldest(sq) && rove_ring_tail(&sq->ring) == sq->fetched &&
	       rove_conn_state(req->conn) == IB_QPS_RTS && !req->ooo.count &&
	       rove_ring_enable_doorbell(&sq->ring, sq->fetched);
}

enum rove_task_status rove_req_build_train(struct rove_requester *req, struct rove_mem *mem,
					   struct rove_train *train, struct rove_step *step)
{
	enum rove_task_status status;

	lockdep_assert_held(&req->lock);

	rove_req_reset_gate(req);
	if (req->conn->service == ROVE_SERVICE_UC) {
		/* What the host has taken is done. */
		rove_req_ack_up_to(req, req->rec.next_psn);
		status = req_fill_train(req, mem, train, step);
		return train->packets ? ROVE_TASK_MORE : status;
	}

	if (req->rec.newly_acked)
		rove_req_report_acks(req, step->now_ns);
	if (req_goes_idle(req)) {
		rove_cwnd_go_idle(&req->cwnd, step);
		return ROVE_TASK_IDLE;
	}
	if (!rove_req_check_timers(req, mem, step->now_ns))
		return ROVE_TASK_MORE;
	status = req_fill_train(req, mem, train, step);
	rove_req_close_gate(req, status, step);
	if (req->gate.used)
		rove_req_timers_on_sent(req);
	if (status != ROVE_TASK_MORE)
		rove_req_arm_timers(req, step);
	return status;
}
