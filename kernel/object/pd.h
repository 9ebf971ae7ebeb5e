/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A protection domain. It knows which of its QPs may have requests under way, so that a verb
 * which has to wait for those need not look at thousands of idle ones. A QP marks itself busy
 * when it is given work, and only such a verb takes the mark away again.
 */
#ifndef ROVE_OBJECT_PD_H
#define ROVE_OBJECT_PD_H

#include <rdma/ib_verbs.h>

#include "object/ring.h"
#include "object/user.h"

#define ROVE_PD_BUSY	XA_MARK_1

struct rove_pd {
	struct ib_pd ibpd;
	struct rove_user *user;
	struct xarray qps;	/* read under RCU; its lock is taken with BHs off */
	u64 ah_net_cookie;	/* the network namespace of its latest AH */
	void *memcg_charge;
};

/* A QP's place in its PD. */
struct rove_pd_member {
	struct rove_pd *pd;	/* NULL for an XRC target, which has no send queue either */
	u32 index;
	bool is_unmarked;	/* written under the xarray's lock */
};

static inline struct rove_pd *to_rove_pd(const struct ib_pd *ibpd)
{
	return container_of(ibpd, struct rove_pd, ibpd);
}

int rove_pd_join(struct rove_pd_member *member, struct rove_pd *pd, void *qp);
void rove_pd_leave(struct rove_pd_member *member);
void rove_pd_set_mark(struct rove_pd_member *member);
void rove_pd_unmark_if_empty(struct rove_pd_member *member, const struct rove_ring *send_ring,
			     u32 retired);

/* After a request has been posted, or before the doorbell is turned off. */
static inline void rove_pd_mark_busy(struct rove_pd_member *member)
{
	/* Pairs with the release in rove_pd_set_mark(). */
	if (unlikely(smp_load_acquire(&member->is_unmarked)))
		rove_pd_set_mark(member);
}

#endif /* ROVE_OBJECT_PD_H */
