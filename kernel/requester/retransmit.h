/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Decides what is resent after a loss. A @cause is one of conn/trace.h's ROVE_RESEND_*. */
#ifndef ROVE_REQUESTER_RETRANSMIT_H
#define ROVE_REQUESTER_RETRANSMIT_H

#include "requester/state.h"

void rove_req_seek(struct rove_requester *req, u32 psn);
void rove_req_go_back(struct rove_requester *req, u32 cause);
void rove_req_on_first_copies(struct rove_requester *req, u32 psn);
void rove_req_update_recovery(struct rove_requester *req);
void rove_req_on_sequence_nak(struct rove_requester *req, bool progressed);
void rove_req_on_rnr_nak(struct rove_requester *req, u8 timer);
void rove_req_on_ooo_response(struct rove_requester *req, u32 psn, bool is_data, bool placed);
void rove_req_repair_next_gap(struct rove_requester *req);
u64 rove_req_ack_timeout_ns(const struct rove_requester *req, u64 now_ns);
void rove_req_start_probe_timer(struct rove_requester *req, u64 now_ns);
void rove_req_on_probe_timer(struct rove_requester *req);
void rove_req_on_ack_timeout(struct rove_requester *req, u64 now_ns);
void rove_req_on_local_drop(struct rove_requester *req, u32 psn);

#endif /* ROVE_REQUESTER_RETRANSMIT_H */
