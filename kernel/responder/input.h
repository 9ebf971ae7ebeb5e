/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Sorts a connected QP's requests by their PSN. */
#ifndef ROVE_RESPONDER_INPUT_H
#define ROVE_RESPONDER_INPUT_H

#include "responder/state.h"

bool rove_resp_rcv_batch(struct rove_responder *resp, struct rove_mem *mem,
			 struct rove_rx_batch *batch);
bool rove_resp_try_unreliable(struct rove_responder *resp, struct rove_mem *mem, struct rove_rx *rx,
			      const struct rove_packet *pkt);

#endif /* ROVE_RESPONDER_INPUT_H */
