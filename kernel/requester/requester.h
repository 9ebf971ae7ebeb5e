/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The requester: the half of a QP that executes its send queue. It turns work
 * requests into packets, retransmits them, and completes them when the peer has
 * answered. This is the only header that other folders may include.
 *
 * requester.c takes the lock, and the other files need it held. A file uses only those below it:
 *
 *	requester.c	the entry points, and the task's step
 *	xmit.c, ud.c	fill a train with the next packets
 *	gate.c		whether the QP may send, and how much
 *	timers.c	its deadlines
 *	input.c		acts on ACKs, NAKs and READ responses
 *	retransmit.c	what is resent after a loss, and what that costs
 *	congestion.c	what the peer's congestion window is told
 *	wqe.c		fetches, reads and completes work requests
 *	recovery.c	the PSNs and the state machine of loss recovery; with reads.h
 *	state.h		struct rove_requester
 */
#ifndef ROVE_REQUESTER_REQUESTER_H
#define ROVE_REQUESTER_REQUESTER_H

#include "conn/conn.h"
#include "object/sq.h"

struct rove_requester;

struct rove_requester_info {
	struct rove_dcqcn cc;
	u32 cwnd;
	u32 rtt_ns;
};

struct rove_requester *rove_requester_create(struct rove_conn *conn, const struct ib_qp_cap *cap,
					     size_t *buf_size);
void rove_requester_stop(struct rove_requester *req);
void rove_requester_destroy(struct rove_requester *req);

/* For its producer, who may use the ring's tail and the limits, and nothing else of it. */
struct rove_sq *rove_requester_sq(struct rove_requester *req);
/* For changes that need both halves to stand still. Take it with BHs off. */
spinlock_t *rove_requester_lock(struct rove_requester *req);

/* For each doorbell of a strict QP, in process context and with no lock held. */
void rove_requester_mark_posted(struct rove_requester *req);

/* These take the lock, and the first may run the task. Call them under RCU with BHs off. */
bool rove_requester_rcv(struct rove_requester *req, struct rove_rx_batch *batch, bool *marked);
bool rove_requester_defer_doorbell(struct rove_requester *req);

/* These need it held. */
void rove_requester_modify(struct rove_requester *req, const struct ib_qp_attr *attr, int mask,
			   enum ib_qp_state new_state);
bool rove_requester_is_draining(const struct rove_requester *req);
u64 rove_requester_stalled_ns(const struct rove_requester *req, bool minds_timeouts);
bool rove_requester_awaits_window(const struct rove_requester *req);
const char *rove_requester_waits_for(const struct rove_requester *req);
u32 rove_requester_sent(const struct rove_requester *req);
u32 rove_requester_next_psn(const struct rove_requester *req);
void rove_requester_on_cnp(struct rove_requester *req, bool responder_is_idle, u64 now_ns);
void rove_requester_query(const struct rove_requester *req, struct rove_requester_info *info);

#endif /* ROVE_REQUESTER_REQUESTER_H */
