/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The completer: acts on responses and on their absence. Under the requester's lock. */
#ifndef ROVE_TRANSPORT_COMPLETER_H
#define ROVE_TRANSPORT_COMPLETER_H

#include "transport/memory.h"

/*
 * A responder sends all that it is asked for, so the window holds for a READ
 * only if it is asked for in chunks. Their ends are fixed, because a resent
 * request must stay inside the one that the responder remembers.
 */
#define ROVE_READ_CHUNK_PSNS	64

void rove_completer_restart(struct rove_qp *qp);
void rove_completer_receive(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
			    const struct rove_packet *pkt);
void rove_completer_timeout(struct rove_qp *qp);
void rove_completer_retire_local(struct rove_qp *qp);
void rove_completer_assume_delivery(struct rove_qp *qp);

static inline u32 rove_read_chunk_end(const struct rove_wqe *wqe, u32 psn)
{
	return wqe->first_psn + min(round_up(psn - wqe->first_psn + 1, ROVE_READ_CHUNK_PSNS),
				    wqe->end_psn - wqe->first_psn);
}

#endif /* ROVE_TRANSPORT_COMPLETER_H */
