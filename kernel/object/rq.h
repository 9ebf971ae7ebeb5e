/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A ring of receive requests, be it a QP's own or a shared one. Its owner does the locking. */
#ifndef ROVE_OBJECT_RQ_H
#define ROVE_OBJECT_RQ_H

#include <rdma/ib_verbs.h>

#include "diag/reason.h"
#include "object/ring.h"

/* The private copy of a request, while a message fills it. */
struct rove_recv {
	u64 wr_id;
	u32 index;			/* in its ring */
	enum rove_reason error;		/* if set, the request is going to fail for this reason */
	/* The bytes that it can take, but no more than a message can have. */
	u32 capacity;
	u32 filled;
	struct rove_sge sges[];
};

struct rove_rq {
	struct rove_ring ring;
	u32 max_sge;
	u32 exact_depth;	/* to report in place of the ring's, or 0 */
	u32 fetched;
	struct rove_watch *watch;	/* NULL unless it is strict; its owner frees it */
};

void rove_rq_reset(struct rove_rq *rq);
enum rove_reason rove_rq_fetch(struct rove_rq *rq, struct rove_recv *recv, u32 len);

/* A malformed request accepts a message of any length, and then fails. */
static inline bool rove_recv_fits(const struct rove_recv *recv, u32 len)
{
	return len <= recv->capacity || recv->error;
}

static inline u32 rove_rq_stride(u32 max_sge)
{
	return sizeof(struct rove_recv_wqe) + max_sge * sizeof(struct rove_sge);
}

/* An impossible tail makes the ring look empty, which harms only its producer. */
static inline u32 rove_rq_posted(const struct rove_rq *rq)
{
	u32 posted = rove_ring_tail(&rq->ring) - rq->fetched;

	return posted > rq->ring.layout.depth ? 0 : posted;
}

#endif /* ROVE_OBJECT_RQ_H */
