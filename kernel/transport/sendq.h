/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What connected and datagram QPs do alike with their send queues. */
#ifndef ROVE_TRANSPORT_SENDQ_H
#define ROVE_TRANSPORT_SENDQ_H

#include "transport/memory.h"

/*
 * Opens, fills and closes a train, under the requester's lock. The QP is in RTS
 * or SQD.
 */
typedef enum rove_verdict rove_train_builder(struct rove_qp *qp, struct rove_memory *memory,
					     struct rove_train *train, struct rove_turn *turn);

enum rove_verdict rove_sendq_step(struct rove_engine *engine, struct rove_turn *turn,
				  rove_train_builder *build);
struct rove_wqe *rove_sendq_fetch(struct rove_qp *qp, struct rove_memory *memory,
				  enum rove_verdict *verdict);
void rove_sendq_describe(const struct rove_wqe *wqe, struct rove_packet *pkt);
int rove_sendq_load(struct rove_memory *memory, struct rove_wqe *wqe, u32 offset,
		    const struct rove_packet *pkt, struct rove_train *train);

static inline bool rove_wqe_needs_reply(const struct rove_wqe *wqe)
{
	return wqe->kind.traits & ROVE_NEEDS_REPLY;
}

#endif /* ROVE_TRANSPORT_SENDQ_H */
