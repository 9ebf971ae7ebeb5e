/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The responder: the half of a QP that executes the peer's requests, and answers
 * them. It owns the receive queue, and sends the QP's CNPs. This is the only header
 * that other folders may include.
 *
 * responder.c and the task's step take the lock, and the other files need it held. A file uses
 * only those below it:
 *
 *	responder.c	the entry points
 *	xmit.c		the task's step: sends responses, ACKs, NAKs and CNPs
 *	input.c, ud.c	decide by its PSN whether a packet is executed now, later or never
 *	execute.c	checks one request packet, and does what it asks
 *	replies.c	the responses that are due, or that may be asked for again
 *	recvq.c		takes and completes receive work requests
 *	state.h		struct rove_responder
 *
 * A request is executed in the receive softirq, which only notes what is to be
 * sent. The task sends that once the whole batch is done.
 */
#ifndef ROVE_RESPONDER_RESPONDER_H
#define ROVE_RESPONDER_RESPONDER_H

#include "conn/conn.h"

struct rove_responder;

struct rove_responder *rove_responder_create(struct rove_conn *conn, const struct ib_qp_cap *cap,
					     size_t *buf_size);
int rove_responder_reserve(struct rove_responder *resp, u32 max_dest_rd_atomic);
void rove_responder_stop(struct rove_responder *resp);
void rove_responder_destroy(struct rove_responder *resp);

/* For its producer, who may use the ring's tail and the limits, and nothing else of it. */
struct rove_rq *rove_responder_rq(struct rove_responder *resp);
/* For changes that need both halves to stand still. Take it after the requester's. */
spinlock_t *rove_responder_lock(struct rove_responder *resp);

/* These take the lock, and then run the task if need be. Call them under RCU with BHs off. */
bool rove_responder_rcv(struct rove_responder *resp, struct rove_rx_batch *batch, bool marked);
bool rove_responder_rcv_datagram(struct rove_responder *resp, struct rove_rx *rx,
				 const struct rove_packet *pkt);
void rove_responder_send_cnp(struct rove_responder *resp, u8 traffic_class);

/* These need it held. */
void rove_responder_modify(struct rove_responder *resp, const struct ib_qp_attr *attr, int mask,
			   enum ib_qp_state new_state);
u32 rove_responder_expected_psn(const struct rove_responder *resp);
const char *rove_responder_waits_for(const struct rove_responder *resp, u32 receives);
bool rove_responder_on_cnp(struct rove_responder *resp, u64 now_ns);
void rove_responder_query(const struct rove_responder *resp, struct rove_dcqcn *info);

#endif /* ROVE_RESPONDER_RESPONDER_H */
