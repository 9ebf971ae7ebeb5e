/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The completer: acts on responses. Under the requester's lock. */
#ifndef ROVE_TRANSPORT_COMPLETER_H
#define ROVE_TRANSPORT_COMPLETER_H

#include "transport/memory.h"

void rove_completer_receive(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
			    const struct rove_packet *pkt);
void rove_completer_retire_local(struct rove_qp *qp);
void rove_completer_assume_delivery(struct rove_qp *qp);

#endif /* ROVE_TRANSPORT_COMPLETER_H */
