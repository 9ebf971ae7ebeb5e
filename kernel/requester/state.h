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
#include "mem/access.h"
#include "object/sq.h"
#include "proto/reorder.h"
#include "requester/reads.h"
#include "requester/recovery.h"
#include "strict/hold.h"

/*
 * How freely the requester sends. An ACK for anything new leads back to OPEN:
 *
 *	any --ACK timeout--> TIMED_OUT
 *	any --RNR NAK--> RNR_WAIT --its delay has passed--> RNR_RETRY
 *	any --a READ response needs a page--> PAGE_WAIT --the fault has ended--> OPEN
 *
 * Which packets it sends again is a separate matter, with the states of recovery.h.
 */
enum rove_req_state {
	ROVE_REQ_OPEN,
	ROVE_REQ_TIMED_OUT,	/* one packet at a time, which does not wait for the window */
	ROVE_REQ_RNR_WAIT,	/* nothing */
	ROVE_REQ_RNR_RETRY,	/* one packet at a time */
	ROVE_REQ_PAGE_WAIT,	/* nothing, as asking again would be useless */
};

/* timers.c has the table of these. */
enum rove_req_timer {
	ROVE_TIMER_REORDER,
	ROVE_TIMER_RNR,
	ROVE_TIMER_ACK,
	ROVE_TIMER_SILENCE,
	ROVE_TIMER_PROBE,
	ROVE_TIMERS
};

/* gate.c has the table of these. */
enum rove_hold {
	ROVE_HOLD_NONE,
	ROVE_HOLD_STATE,
	ROVE_HOLD_SENDER,
	ROVE_HOLD_PEER,
	ROVE_HOLD_SPAN,
	ROVE_HOLD_CWND,
};

/* The gate's answer to the latest step. */
struct rove_gate {
	enum rove_hold hold;
	u32 granted;		/* PSNs; 0 if the step has not asked, or is held */
	u32 used;
	u32 ackreq_every;
	bool begins_with_ackreq;
	bool ends_with_ackreq;	/* the last packet that is granted must have AckReq */
	bool may_time;		/* the window wants a sample of the round trip */
	bool was_queued;	/* the step before waited for the window with no answer due */
	u32 max_span;		/* fixed: the most PSNs that this QP can have in flight */
};

/* The latest cut of the peer's window that this QP has noticed. */
struct rove_cut {
	u32 count;		/* of cuts until then */
	u32 end_psn;		/* the PSNs before this one had been sent by then */
	u32 lost_psn;		/* whose loss caused the cut; end_psn if that was another QP's */
	bool went_back;		/* since then, so all that is in flight has been sent after it */
};

struct rove_requester {
	struct rove_conn *conn;
	struct rove_task task;

	spinlock_t lock;	/* taken with BHs off, before the responder's; guards all below */
	struct rove_sq sq;
	struct rove_holds *strict;	/* or NULL */
	struct rove_fault fault;
	struct rove_sender sender;
	u32 sending;		/* the WQE that rec.next_psn is in; sq.fetched if there is none */
	struct rove_recovery rec;
	enum rove_req_state state;
	u64 deadlines[ROVE_TIMERS];
	struct rove_gate gate;

	struct rove_cwnd_user cwnd;
	struct rove_cut cut;
	u32 unreported;		/* acknowledged packets of which the window has not heard */

	u64 no_progress_ns;	/* since when it has had work and no ACK for it, or 0 */
	u32 longest_acked;	/* the length of the longest request that has had an answer */
	u8 retries_left;
	u8 rnr_retries_left;
	u8 timeouts;		/* since the last progress */
	u8 early_nak;		/* a fatal NAK that overtook READ responses, or 0 */
	u32 early_nak_psn;
	u64 gap_retry_ns;	/* before this time, a missing response uses up no further retry */
	u64 rnr_since_ns;	/* when the RNR NAKs for the oldest request began, or 0 */
	bool rnr_on_time;	/* the last RNR wait was not backed off */
	bool drain_event_due;	/* the program has asked for IB_EVENT_SQ_DRAINED */

	/* These go to the CQ together, at the latest when the lock is dropped. */
	u32 cqe_count;
	struct rove_cqe cqes[8];

	struct rove_reorder reorder;
	u8 gap_opcode;		/* of the response at reorder.last_psn */
	bool gap_began_request;	/* that response was the first of a READ request's */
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
static inline void rove_req_on_progress(struct rove_requester *req)
{
	req->state = ROVE_REQ_OPEN;
	memset(req->deadlines, 0, sizeof(req->deadlines));
	req->retries_left = req->conn->retry_count;
	req->rnr_retries_left = req->conn->rnr_retry;
	req->timeouts = 0;
	req->no_progress_ns = 0;
	req->rnr_since_ns = 0;
	req->reads.gone_back = false;
}

/* Has the peer refused the oldest request with an RNR NAK? */
static inline bool rove_req_in_rnr(const struct rove_requester *req)
{
	return req->rnr_since_ns;
}

static inline bool rove_req_can_retransmit(const struct rove_requester *req)
{
	return req->conn->timeout && req->conn->retry_count;
}

/* Is it waiting for its peer's congestion window, with nothing in flight that could be late? */
static inline bool rove_req_awaits_cwnd(const struct rove_requester *req)
{
	return unlikely(req->gate.hold == ROVE_HOLD_CWND) && !rove_recovery_in_flight(&req->rec);
}

#endif /* ROVE_REQUESTER_STATE_H */
