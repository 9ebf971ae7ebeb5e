/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What a reliable responder owes its peer, or may be asked for again. Under its lock. */
#ifndef ROVE_TRANSPORT_REPLIES_H
#define ROVE_TRANSPORT_REPLIES_H

#include "transport/hold.h"

void rove_replies_reset(struct rove_qp *qp);
struct rove_reply *rove_replies_move(struct rove_qp *qp, struct rove_reply *replies, u32 slots);

/* A reply is for the request at expected_psn, which has not yet counted in the MSN. */
bool rove_replies_have_room(const struct rove_qp *qp);
void rove_replies_add_read(struct rove_qp *qp, const struct ib_pd *pd,
			   const struct rove_sge *range);
void rove_replies_add_atomic(struct rove_qp *qp, u64 original);
void rove_replies_repeat(struct rove_qp *qp, const struct rove_packet *pkt, u32 psn);
void rove_replies_acknowledge(struct rove_qp *qp, u8 syndrome, u32 psn);
void rove_replies_take_back(struct rove_qp *qp, u32 psn, bool starting);

static inline struct rove_reply *rove_reply_at(const struct rove_responder *resp, u32 index)
{
	return &resp->replies[index & (resp->reply_slots - 1)];
}

static inline bool rove_replies_have_data(const struct rove_responder *resp)
{
	return resp->reply_next != resp->reply_end || resp->repair.pending;
}

/* Has the engine anything to send, or a clock to start? */
static inline bool rove_replies_due(const struct rove_responder *resp)
{
	return resp->ack.pending || rove_replies_have_data(resp) ||
	       (!rove_hold_is_empty(resp) && !resp->hold_deadline_ns);
}

#endif /* ROVE_TRANSPORT_REPLIES_H */
