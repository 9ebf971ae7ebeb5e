/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The responder's state, which is private to this folder. responder.h is the map of the files. */
#ifndef ROVE_RESPONDER_STATE_H
#define ROVE_RESPONDER_STATE_H

#include "conn/ooo.h"
#include "conn/sender.h"
#include "mem/access.h"
#include "proto/psn.h"
#include "proto/reorder.h"
#include "strict/late.h"

/* A request is held for no longer. That also frees the memory of those whose peer has died. */
#define ROVE_OOO_LIFETIME_NS	NSEC_PER_SEC

/*
 * The response to a READ, an atomic, a FLUSH or an ATOMIC WRITE: what the
 * specification calls a responder resource. It is kept for duplicate requests.
 */
struct rove_reply {
	u32 first_psn;
	u32 end_psn;		/* one past the last */
	u32 msn;
	bool is_atomic;
	u64 original;		/* an atomic's result */
	const struct ib_pd *pd;	/* of a READ's key; only ever compared */
	struct rove_sge range;	/* that a READ first asked for */
	bool was_sent;		/* in full, at least once */

	/* How far it has got this time. */
	bool pending;
	bool is_first;		/* the next packet has the opcode FIRST or ONLY */
	bool send_twice;	/* and is to be duplicated */
	u32 next_psn;
	struct rove_sge unsent;
};

struct rove_pending_ack {
	bool pending;
	u8 syndrome;
	u32 psn;
	u32 msn;
};

/* A ring, whose indices run freely. */
struct rove_replies {
	struct rove_reply *slots;
	u32 size;		/* a power of two, and at least max_dest_rd_atomic */
	u32 used;
	u32 end;		/* one past the newest */
	u32 next;		/* none before this one is pending */
	struct rove_reply gap;	/* a part of one that was asked for again; it goes first */
	u32 asked_again;	/* one past the latest that was */
	u32 short_steps;	/* for so many more trains, the task yields sooner */
	bool lacks_page;	/* the next response has met a page fault */
	struct rove_pending_ack page_nak;	/* the RNR NAK for it, if the fault is slow */
};

struct rove_responder {
	struct rove_conn *conn;
	struct rove_task task;

	spinlock_t lock;	/* taken with BHs off, after the requester's; guards all below */
	struct rove_fault fault;
	struct rove_sender sender;
	struct rove_late *late;	/* NULL unless the QP is strict and reliable */

	struct rove_rq rq;	/* max_sge is 0 if the receives come from an SRQ */
	struct rove_recv *recv;
	bool has_recv;		/* recv is a request that has been taken and not yet completed */
	bool last_wqe_reported;
	u32 injected_status;	/* of recv, if its error is ROVE_ERR_INJECTED */
	u32 no_recv_psn;	/* this request has been finding none */
	u64 no_recv_ns;		/* since this time, unless it is 0 */
	u32 srqn;		/* XRC: the SRQ that the latest request named */

	u32 expected_psn;
	u32 msn;
	u32 message;		/* ROVE_IS_SEND or ROVE_IS_WRITE within a message, or else 0 */
	struct rove_sge write;	/* what is left of that WRITE's target */
	u32 write_len;
	bool established;	/* a request has come since RTR */
	enum rove_reason refusal;	/* a fatal NAK is due for this, and nothing is accepted */

	bool nak_sent;		/* for expected_psn, so later packets get no answer */
	bool has_gap;		/* a packet after expected_psn has been seen, */
	u32 furthest_psn;	/* and this is the last of those */
	u32 filled_psn;		/* the latest hole that had queued packets behind it, */
	u32 dequeued_end;	/* and one past the last of those */
	struct rove_reorder reorder;
	struct rove_ooo_queue ooo;
	u32 passed_psn;		/* while packets are held: those before this may be executed */
	bool ooo_closed;
	u64 ooo_deadline_ns;	/* when the first expires; 0 until the task starts the timer */

	u32 duplicate_psn;	/* of the latest duplicate, */
	u32 duplicate_at;	/* and what expected_psn was then */

	/* Responses leave in PSN order: the pending replies, and then the one ACK or NAK. */
	struct rove_replies replies;
	struct rove_pending_ack ack;

	struct rove_cnp_limiter cnp;
	struct rove_class marked_class;	/* of the packets that the next CNP is for */
};

/* The current receive request, as the journal may name it. */
static inline u64 rove_resp_shown_id(const struct rove_responder *resp)
{
	return rove_conn_show_wr_id(resp->conn, resp->recv->wr_id);
}

/* Replaces any that is still pending, so that one ACK answers a whole batch. */
static inline void rove_resp_queue_ack(struct rove_responder *resp, u8 syndrome, u32 psn)
{
	resp->ack.pending = true;
	resp->ack.syndrome = syndrome;
	resp->ack.psn = psn;
	resp->ack.msn = resp->msn;
}

static inline struct rove_reply *rove_reply_at(const struct rove_replies *replies, u32 index)
{
	return &replies->slots[index & (replies->size - 1)];
}

static inline bool rove_replies_pending(const struct rove_replies *replies)
{
	return replies->next != replies->end || replies->gap.pending;
}

/* Drops every queued packet, and queues no more until expected_psn has been executed. */
static inline void rove_resp_close_ooo(struct rove_responder *resp)
{
	rove_ooo_purge(&resp->ooo);
	resp->ooo_closed = true;
	resp->ooo_deadline_ns = 0;
}

/*
 * Return: the PSN from which a NAK is to have the requester send again. Some FPGA cores cannot
 * resume in the middle of a message. Nothing on the wire shows that in time, so a setting says it.
 */
static inline u32 rove_resp_retry_psn(const struct rove_responder *resp)
{
	u32 received;

	if (!resp->message || !READ_ONCE(resp->conn->port->settings.nak_whole_messages))
		return resp->expected_psn;
	received = resp->message == ROVE_IS_SEND ? resp->recv->filled :
						   resp->write_len - resp->write.length;
	return resp->expected_psn - received / resp->conn->mtu;
}

/* Asks for the packet at expected_psn. */
static inline void rove_resp_nak_hole(struct rove_responder *resp)
{
	rove_reorder_give_up(&resp->reorder);
	rove_resp_queue_ack(resp, ROVE_NAK_SEQUENCE, rove_resp_retry_psn(resp));
	resp->nak_sent = true;
}

static inline struct rove_mem rove_resp_mem(struct rove_responder *resp)
{
	const struct rove_conn *conn = resp->conn;

	return (struct rove_mem){ .fault = &resp->fault, .pd = conn->pd, .qpn = conn->qpn };
}

#endif /* ROVE_RESPONDER_STATE_H */
