/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The requester's state, and what its files offer each other. A file calls only
 * those below it:
 *
 *	requester.c	lifetime, ibv_modify_qp(), and the task's step
 *	xmit.c, ud.c	fill a train with the next packets
 *	input.c		acts on ACKs, NAKs and READ responses
 *	retransmit.c	what is resent after a loss, and what that costs
 *	wqe.c		fetches, reads and completes work requests
 *	recovery.c	the PSNs and the state machine of loss recovery; with reads.h
 *
 * The send queue has three positions, which only move forward, except that
 * "sending" moves back to retransmit:
 *
 *	     sq.retired       sending       sq.fetched       ring's tail
 *	  done   |  sent, not   |  to send or  |  posted, not    |  free
 *	         |  yet acked   |  to resend   |  yet copied     |
 */
#ifndef ROVE_REQUESTER_INTERNAL_H
#define ROVE_REQUESTER_INTERNAL_H

#include "conn/sender.h"
#include "mem/access.h"
#include "object/sq.h"
#include "requester/reads.h"
#include "requester/recovery.h"

struct rove_requester {
	struct rove_conn *conn;
	struct rove_task task;

	spinlock_t lock;	/* taken with BHs off, before the responder's; guards all below */
	struct rove_sq sq;
	struct rove_fault fault;
	struct rove_sender sender;
	u32 sending;		/* the WQE that rec.next_psn is in; sq.fetched if there is none */
	struct rove_recovery rec;
	struct rove_reads reads;

	u8 retries_left;
	u8 rnr_retries_left;
	u8 early_nak;		/* a fatal NAK that overtook READ responses, or 0 */
	u32 early_nak_psn;
	u64 ack_deadline_ns;	/* 0 until the task starts the ACK timer */
	u64 gap_retry_ns;	/* before this time, a missing response uses up no further retry */
	u64 rnr_deadline_ns;	/* send nothing before this time, unless it is 0 */
	bool rnr_probing;	/* send one packet at a time, until one is accepted */
	bool drain_event_due;	/* the program has asked for IB_EVENT_SQ_DRAINED */
};

/* All of these need the lock. */

/* xmit.c and ud.c: open, fill and close a train. The QP is in RTS or SQD. */
enum rove_task_status rove_req_build_train(struct rove_requester *req, struct rove_mem *mem,
					   struct rove_train *train, struct rove_step *step);
enum rove_task_status rove_req_build_datagram(struct rove_requester *req, struct rove_mem *mem,
					      struct rove_train *train, struct rove_step *step);

/* input.c */
bool rove_req_ack_up_to(struct rove_requester *req, u32 end_psn);
void rove_req_complete_local(struct rove_requester *req);

/* retransmit.c. A @cause is one of conn/trace.h's ROVE_RESEND_*. */
void rove_req_seek(struct rove_requester *req, u32 psn);
void rove_req_go_back(struct rove_requester *req, u32 cause);
void rove_req_go_back_after_loss(struct rove_requester *req);
void rove_req_on_sequence_nak(struct rove_requester *req, bool progressed);
void rove_req_on_rnr_nak(struct rove_requester *req, u8 timer);
void rove_req_on_ooo_response(struct rove_requester *req, u32 psn, bool is_data, bool placed);
void rove_req_repair_next_gap(struct rove_requester *req);
void rove_req_on_probe_timer(struct rove_requester *req);
void rove_req_on_ack_timeout(struct rove_requester *req);
void rove_req_on_local_drop(struct rove_requester *req, u32 psn);

/* wqe.c */
struct rove_wqe *rove_req_fetch_wqe(struct rove_requester *req, struct rove_mem *mem,
				    enum rove_task_status *status);
enum rove_reason rove_wqe_add_packet(struct rove_wqe *wqe, struct rove_mem *mem, u32 offset,
				     const struct rove_packet *pkt, struct rove_train *train);
void rove_req_complete_wqe(struct rove_requester *req, enum rove_reason reason);
void rove_req_fail_wqe(struct rove_requester *req, enum rove_reason reason);
enum rove_task_status rove_req_flush(struct rove_requester *req, struct rove_step *step);

/* A READ, an atomic, a FLUSH or an ATOMIC WRITE, which an ACK does not complete. */
static inline bool rove_wqe_needs_reply(const struct rove_wqe *wqe)
{
	return wqe->kind.traits & ROVE_NEEDS_REPLY;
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

/* At the start, and whenever the peer acknowledges something new. */
static inline void rove_req_reset_retries(struct rove_requester *req)
{
	req->retries_left = req->conn->retry_count;
	req->rnr_retries_left = req->conn->rnr_retry;
	req->ack_deadline_ns = 0;
	req->rnr_deadline_ns = 0;
	req->rnr_probing = false;
	req->reads.gone_back = false;
}

static inline void rove_req_sample_rtt(struct rove_requester *req, u64 now_ns)
{
	if (rove_recovery_has_rtt_sample(&req->rec)) {
		rove_recovery_sample_rtt(&req->rec, now_ns);
		WRITE_ONCE(req->conn->min_rtt_ns, req->sender.cc.rtt.min_ns);
	}
}

#endif /* ROVE_REQUESTER_INTERNAL_H */
