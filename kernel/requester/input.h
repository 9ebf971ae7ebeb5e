/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Acts on ACKs, NAKs and READ responses. */
#ifndef ROVE_REQUESTER_INPUT_H
#define ROVE_REQUESTER_INPUT_H

#include "requester/state.h"

bool rove_req_rcv_batch(struct rove_requester *req, struct rove_mem *mem,
			struct rove_rx_batch *batch, bool *marked);
bool rove_req_ack_up_to(struct rove_requester *req, u32 end_psn);
void rove_req_complete_local(struct rove_requester *req);
void rove_req_rcv_queued(struct rove_requester *req, struct rove_mem *mem);

#endif /* ROVE_REQUESTER_INPUT_H */
