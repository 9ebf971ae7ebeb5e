/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Receives datagrams. */
#ifndef ROVE_RESPONDER_UD_H
#define ROVE_RESPONDER_UD_H

#include "responder/state.h"

void rove_resp_rcv_datagram(struct rove_responder *resp, struct rove_mem *mem, struct rove_rx *rx,
			    const struct rove_packet *pkt);
bool rove_resp_try_datagram(struct rove_responder *resp, struct rove_mem *mem, struct rove_rx *rx,
			    const struct rove_packet *pkt, const struct rove_origin *origin);

#endif /* ROVE_RESPONDER_UD_H */
