/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ROVE_VERBS_QP_H
#define ROVE_VERBS_QP_H

#include "transport/qp.h"

/* ib_core frees this without a grace period, so the QP that packets find is apart. */
struct rove_ib_qp {
	struct ib_qp ibqp;
	struct rove_qp *qp;

	struct mutex modify_lock;	/* guards av, and the clearing of qp on destruction */
	struct rdma_ah_attr av;		/* as given, for queries; it holds no GID */

	/* For kernel producers, with IRQs off. Each guards its ring's tail. */
	spinlock_t post_send_lock;
	spinlock_t post_recv_lock;	/* the same for receives */
};

static inline struct rove_ib_qp *to_rove_ib_qp(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct rove_ib_qp, ibqp);
}

#endif /* ROVE_VERBS_QP_H */
