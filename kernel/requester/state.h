/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The requester's state, which is private to this folder. requester.h is the map of the files.
 *
 * The send queue has three positions, which only move forward, except that
 * "sending" moves back to retransmit:
 *
 *	     sq.retired       sending       sq.fetched       ring's tail
 *	  done   |  sent, not   |  to send or  |  posted, not    |  free
 *	         |  yet acked   |  to resend   |  yet copied     |
 */
#ifndef ROVE_REQUESTER_STATE_H
#define ROVE_REQUESTER_STATE_H

#include "conn/ooo.h"
#include "conn/sender.h"
#include "conn/share.h"
#include "mem/access.h"
#include "object/sq.h"
#include "proto/reorder.h"
#include "requester/reads.h"
#include "requester/recovery.h"

struct rove_requester {
	struct rove_conn *conn;
	struct rove_task task;

	spinlock_t lock;	/* taken with BHs off, before the responder's; guards all below */
	struct rove_sq sq;
	struct rove_strict *strict;	/* or NULL */
	struct rove_fault fault;
	struct rove_sender sender;
	u32 sending;		/* the WQE that rec.next_psn is in; sq.fetched if there is none */
	struct rove_recovery rec;
	bool awaits_page;	/* for a READ response, so asking again is useless */

	struct rove_share share;
	u32 short_span;		/* the most PSNs in flight on a short path, */
	u32 long_span;		/* and on any */
	u32 cuts;		/* of the window, as far as this QP has seen, */
	u32 cut_psn;		/* and highest_psn at the latest */
	u32 room_end;		/* one past the last PSN that the peer's window has room for */
	u32 ackreq_psn;		/* other QPs may be waiting for the ACK of this one */
	bool wants_room;	/* this step has stopped at room_end */
	bool forced;		/* the next packet goes whether there is room or not */
	u32 unreported;		/* packets acknowledged, of which the window has not heard */
	u32 uncharged;		/* so many of the oldest in flight have gone unanswered too long */
	u64 uncharge_ns;	/* when all of them will have; 0 until the task starts the timer */
	u64 force_ns;		/* when to stop waiting in line for a silent peer, or 0 */

	u64 no_progress_ns;	/* since when it has had work and no ACK for it, or 0 */
	u8 retries_left;
	u8 rnr_retries_left;
	u8 timeouts;		/* since the last progress */
	u8 early_nak;		/* a fatal NAK that overtook READ responses, or 0 */
	u32 early_nak_psn;
	u64 ack_deadline_ns;	/* 0 until the task starts the ACK timer */
	u64 gap_retry_ns;	/* before this time, a missing response uses up no further retry */
	u64 rnr_deadline_ns;	/* send nothing before this time, unless it is 0 */
	u64 rnr_since_ns;	/* when the RNR NAKs began, if rnr_probing */
	bool rnr_on_time;	/* the last wait was not backed off */
	bool rnr_probing;	/* send one packet at a time, until one is accepted */
	bool drain_event_due;	/* the program has asked for IB_EVENT_SQ_DRAINED */

	struct rove_reorder reorder;
	u8 gap_opcode;		/* of the packet at reorder.last_psn, */
	bool gap_began_request;	/* which was the first of a request's responses */
	struct rove_ooo_queue ooo;	/* responses that may just have overtaken others */
	struct rove_ooo_queue last_response;	/* of the oldest READ, while that has a gap */
	struct rove_reads reads;
};

/* A READ, an atomic, a FLUSH or an ATOMIC WRITE, which an ACK does not complete. */
static inline bool rove_wqe_needs_reply(const struct rove_wqe *wqe)
{
	return wqe->kind.traits & ROVE_NEEDS_REPLY;
}

/* The request, as the journal may name it. */
static inline u64 rove_req_shown_id(const struct rove_requester *req, const struct rove_wqe *wqe)
{
	return rove_conn_show_wr_id(req->conn, wqe->wr.wr_id);
}

/* Fills in what only the last packet of a SEND or a WRITE carries. */
static inline void rove_wqe_set_last_headers(const struct rove_wqe *wqe, struct rove_packet *pkt)
{
	pkt->imm = wqe->wr.imm_data;
	pkt->invalidate_key = wqe->wr.invalidate_key;
	pkt->solicited = (wqe->wr.flags & ROVE_SEND_SOLICITED) &&
			 (pkt->traits & (ROVE_IS_SEND | ROVE_HAS_IMM));
}

static inline struct rove_mem rove_req_mem(struct rove_requester *req)
{
	return (struct rove_mem){ .fault = &req->fault, .pd = req->conn->pd,
				  .qpn = req->conn->qpn };
}

/* Is the response at acked_psn a READ's last packet, which has come early and is held? */
static inline bool rove_req_holds_oldest(struct rove_requester *req)
{
	const struct rove_ooo_packet *last = rove_ooo_first(&req->last_response);

	return last && last->psn == req->rec.acked_psn;
}

/* At the start, and whenever the peer acknowledges something new. */
static inline void rove_req_reset_retries(struct rove_requester *req)
{
	req->retries_left = req->conn->retry_count;
	req->rnr_retries_left = req->conn->rnr_retry;
	req->ack_deadline_ns = 0;
	req->rnr_deadline_ns = 0;
	req->timeouts = 0;
	req->no_progress_ns = 0;
	req->rnr_probing = false;
	req->reads.gone_back = false;
}

/* Would it make little difference to the window to hear of so many packets later? */
static inline bool rove_req_acks_can_wait(const struct rove_requester *req, u32 packets)
{
	return packets < ROVE_CWND_SLACK / 2 && req->rec.cwnd >= ROVE_CWND_SLACK &&
	       !rove_recovery_has_sample(&req->rec) && !req->rec.was_probed;
}

static inline u32 rove_req_peer_rtt_ns(const struct rove_requester *req)
{
	return READ_ONCE(req->share.peer->cc.rtt.smoothed_ns);
}

/* Starts the probe timer, unless it is running. Return: when it expires, or 0. */
static inline u64 rove_req_probe_time(struct rove_requester *req, u64 now_ns)
{
	return rove_recovery_probe_time(&req->rec, rove_req_peer_rtt_ns(req), req->reorder.wait_ns,
					now_ns);
}

#endif /* ROVE_REQUESTER_STATE_H */
