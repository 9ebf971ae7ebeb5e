// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "object/pd.h"

/* @member is all zeros. @qp must be freed through RCU. */
int rove_pd_join(struct rove_pd_member *member, struct rove_pd *pd, void *qp)
{
	int err = xa_alloc_bh(&pd->qps, &member->index, qp, xa_limit_32b, GFP_KERNEL);

	if (err)
		return err;
	member->pd = pd;
	member->is_unmarked = true;
	return 0;
}

void rove_pd_leave(struct rove_pd_member *member)
{
	if (member->pd)
		xa_erase_bh(&member->pd->qps, member->index);
}

void rove_pd_set_mark(struct rove_pd_member *member)
{
	struct xarray *qps = &member->pd->qps;

	xa_lock_bh(qps);
	__xa_set_mark(qps, member->index, ROVE_PD_BUSY);
	/* Pairs with rove_pd_mark_busy(): a thread that skips this can rely on the mark. */
	smp_store_release(&member->is_unmarked, false);
	xa_unlock_bh(qps);
}

/* The caller has BHs off, and keeps the doorbell from being turned off meanwhile. */
void rove_pd_unmark_if_empty(struct rove_pd_member *member, const struct rove_ring *send_ring,
			     u32 retired)
{
	struct xarray *qps = &member->pd->qps;
	bool was_unmarked;

	xa_lock(qps);
	was_unmarked = member->is_unmarked;
	/* Pairs with the fence after a post: the doorbell sees this, or we see the new tail. */
	smp_store_mb(member->is_unmarked, true);
	if (rove_ring_tail(send_ring) == retired)
		__xa_clear_mark(qps, member->index, ROVE_PD_BUSY);
	else
		WRITE_ONCE(member->is_unmarked, was_unmarked);
	xa_unlock(qps);
}
