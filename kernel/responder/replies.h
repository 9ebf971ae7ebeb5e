/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The responses that are due, or that may be asked for again. A new reply is for the request at
 * expected_psn, which the MSN does not count yet.
 */
#ifndef ROVE_RESPONDER_REPLIES_H
#define ROVE_RESPONDER_REPLIES_H

#include "responder/state.h"

void rove_replies_reset(struct rove_responder *resp);
struct rove_reply *rove_replies_grow(struct rove_replies *replies, struct rove_reply *slots,
				     u32 size);
bool rove_replies_have_room(const struct rove_responder *resp);
void rove_replies_add_read(struct rove_responder *resp, const struct ib_pd *pd,
			   const struct rove_sge *range);
void rove_replies_add_atomic(struct rove_responder *resp, u64 original);
void rove_replies_on_duplicate(struct rove_responder *resp, const struct rove_packet *pkt, u32 psn);
void rove_replies_on_local_drop(struct rove_responder *resp, u32 psn, bool is_first);
u8 rove_resp_page_fault_nak(const struct rove_responder *resp);
void rove_resp_queue_nak(struct rove_responder *resp, enum rove_reason reason, u32 psn);

#endif /* ROVE_RESPONDER_REPLIES_H */
