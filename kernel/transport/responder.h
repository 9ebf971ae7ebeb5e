/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A connected QP's responder: lets each request be executed once, in order. Under its lock. */
#ifndef ROVE_TRANSPORT_RESPONDER_H
#define ROVE_TRANSPORT_RESPONDER_H

#include "transport/memory.h"

void rove_responder_start(struct rove_qp *qp, u32 psn);
void rove_responder_receive(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
			    const struct rove_packet *pkt);

#endif /* ROVE_TRANSPORT_RESPONDER_H */
