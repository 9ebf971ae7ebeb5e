/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The UD transport, which QP1 uses too. */
#ifndef ROVE_TRANSPORT_DATAGRAM_H
#define ROVE_TRANSPORT_DATAGRAM_H

#include "transport/memory.h"

enum rove_verdict rove_datagram_step(struct rove_engine *engine, struct rove_turn *turn);
void rove_datagram_receive(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
			   const struct rove_packet *pkt);

#endif /* ROVE_TRANSPORT_DATAGRAM_H */
