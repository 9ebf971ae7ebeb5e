/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Carries out one request packet that is in sequence. Under the responder's lock. */
#ifndef ROVE_TRANSPORT_EXECUTE_H
#define ROVE_TRANSPORT_EXECUTE_H

#include "transport/memory.h"

u8 rove_execute(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
		const struct rove_packet *pkt);

#endif /* ROVE_TRANSPORT_EXECUTE_H */
