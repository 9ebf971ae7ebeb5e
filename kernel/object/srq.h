/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A shared receive queue. An XRC one has its own CQ, and a number that packets name it by. */
#ifndef ROVE_OBJECT_SRQ_H
#define ROVE_OBJECT_SRQ_H

#include "object/cq.h"
#include "object/port.h"
#include "object/rq.h"

struct rove_srq {
	struct ib_srq ibsrq;

	/* Fixed before it is published. The last three are for XRC. */
	const struct ib_pd *pd;
	const struct ib_xrcd *xrcd;
	struct rove_cq *cq;
	u32 srqn;

	spinlock_t lock;	/* BHs off, under a responder's; guards the next three */
	struct rove_ring_buf *buf;
	struct rove_rq rq;
	u32 limit;		/* 0 unless the event is armed */

	spinlock_t post_lock;		/* IRQs off; guards the tail for kernel producers */
	struct mutex resize_lock;	/* guards next_ring, and keeps the ring's layout */
	struct rove_next_ring next_ring;
};

static inline struct rove_srq *to_rove_srq(struct ib_srq *ibsrq)
{
	return container_of(ibsrq, struct rove_srq, ibsrq);
}

int rove_srq_init(struct rove_srq *srq, struct rove_port *port, struct ib_ucontext *ucontext,
		  const struct ib_srq_init_attr *init);
void rove_srq_release(struct rove_srq *srq, struct rove_port *port);
int rove_srq_resize(struct rove_srq *srq, u32 entries);
void rove_srq_set_limit(struct rove_srq *srq, u32 limit);
void rove_srq_query(struct rove_srq *srq, struct ib_srq_attr *attr);
enum rove_reason rove_srq_fetch(struct rove_srq *srq, struct rove_recv *recv, u32 len);

/* The result is good until rcu_read_unlock(). */
static inline struct rove_srq *rove_srq_find(struct rove_port *port, const struct ib_xrcd *xrcd,
					     u32 srqn)
{
	struct rove_srq *srq = rove_table_find(&port->xrc_srqs, srqn);

	return srq && srq->xrcd == xrcd ? srq : NULL;
}

#endif /* ROVE_OBJECT_SRQ_H */
