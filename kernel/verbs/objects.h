/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * ib_core allocates these, and frees them without an RCU grace period. So the
 * objects that packets and work requests look up are apart, and these point to them.
 */
#ifndef ROVE_VERBS_OBJECTS_H
#define ROVE_VERBS_OBJECTS_H

#include "object/ah.h"
#include "qp/qp.h"

struct rove_ib_ah {
	struct ib_ah ibah;
	struct rove_ah *ah;
};

struct rove_ib_qp {
	struct ib_qp ibqp;
	struct rove_qp *qp;

	struct mutex modify_lock;	/* guards av, and the clearing of qp on destruction */
	struct rdma_ah_attr av;		/* as given, for queries; it holds no GID */

	/* For kernel producers, with IRQs off. Each guards its ring's tail. */
	spinlock_t post_send_lock;
	spinlock_t post_recv_lock;	/* the same for receives */
};

static inline struct rove_ib_ah *to_rove_ib_ah(struct ib_ah *ibah)
{
	return container_of(ibah, struct rove_ib_ah, ibah);
}

static inline struct rove_ib_qp *to_rove_ib_qp(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct rove_ib_qp, ibqp);
}

struct rove_xrcd {
	struct ib_xrcd ibxrcd;
	struct rove_user *user;
	void *memcg_charge;
};

static inline struct rove_xrcd *to_rove_xrcd(struct ib_xrcd *ibxrcd)
{
	return container_of(ibxrcd, struct rove_xrcd, ibxrcd);
}

struct rove_dm {
	struct ib_dm ibdm;
	struct rove_user *user;
	struct rove_ring_buf *buf;
};

static inline struct rove_dm *to_rove_dm(struct ib_dm *ibdm)
{
	return container_of(ibdm, struct rove_dm, ibdm);
}

#endif /* ROVE_VERBS_OBJECTS_H */
