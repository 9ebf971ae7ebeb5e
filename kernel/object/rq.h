/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A receive queue: the shared ring, and a private copy of the request being filled. */
#ifndef ROVE_OBJECT_RQ_H
#define ROVE_OBJECT_RQ_H

#include <rdma/ib_verbs.h>

#include "object/ring.h"

struct rove_recv {
	u64 wr_id;
	enum ib_wc_status status;	/* with which it completes */
	u32 capacity;			/* bytes, but no more than a message can have */
	u32 filled;
	struct rove_sge sges[];
};

/* The responder's lock guards all that changes. */
struct rove_rq {
	struct rove_ring ring;
	u32 max_sge;

	struct rove_recv *recv;
	bool claimed;		/* recv is the request at retired */
	u32 retired;		/* kernel producers read it without the lock */
};

int rove_rq_init(struct rove_rq *rq, size_t *region_size, const struct ib_qp_cap *cap);
void rove_rq_release(struct rove_rq *rq);
void rove_rq_reset(struct rove_rq *rq);
struct rove_recv *rove_rq_claim(struct rove_rq *rq);

static inline void rove_rq_retire(struct rove_rq *rq)
{
	rq->claimed = false;
	/* Pairs with a kernel producer's acquire: the slot has been copied. */
	smp_store_release(&rq->retired, rq->retired + 1);
}

#endif /* ROVE_OBJECT_RQ_H */
