// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "object/mw.h"

#define REMOTE_ACCESS (IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

int rove_mw_init(struct rove_mw *mw, struct rove_port *port)
{
	bool type_1 = mw->ibmw.type == IB_MW_TYPE_1;
	int err;

	mw->key = rove_key_create(mw->ibmw.pd, type_1 ? ROVE_KEY_WINDOW_1 : ROVE_KEY_WINDOW_2);
	if (!mw->key)
		return -ENOMEM;
	err = rove_key_publish(port, mw->key);
	if (err)
		rove_key_free(mw->key);
	else
		mw->ibmw.rkey = mw->key->value;
	return err;
}

void rove_mw_release(struct rove_mw *mw, struct rove_port *port)
{
	struct rove_key *key = mw->key;

	rove_key_unpublish(port, key);
	write_lock_bh(&key->lock);
	rove_key_revoke(key);
	write_unlock_bh(&key->lock);
	rove_key_free(key);
}

/* On success the MR has one more window, and so cannot be destroyed. */
static bool borrow(struct rove_key *mr, const struct rove_send_bind *request)
{
	u32 needs = IB_ACCESS_MW_BIND;

	if (request->access & REMOTE_ACCESS & ROVE_ACCESS_WRITES)
		needs |= IB_ACCESS_LOCAL_WRITE;
	return mr && mr->kind == ROVE_KEY_PINNED &&
	       rove_key_grants(mr, request->mr_key, needs, 0) &&
	       rove_key_covers(mr, request->addr, request->length) &&
	       atomic_inc_unless_negative(&mr->windows);
}

static bool bind(struct rove_key *window, struct rove_key *mr, u32 qpn,
		 const struct rove_send_bind *request)
{
	bool zero_based = request->access & IB_ZERO_BASED;

	/* Type 1 is rebound at will, and unbound by an empty range; type 2 is invalidated first. */
	if (window->kind == ROVE_KEY_WINDOW_1 ? zero_based : window->access || !request->length)
		return false;
	if (request->length && !borrow(mr, request))
		return false;

	rove_key_revoke(window);
	WRITE_ONCE(window->value, request->key);
	if (!request->length)
		return true;

	window->parent = mr;
	window->pages = mr->pages;
	window->offset = request->addr - mr->iova + mr->offset;
	window->iova = zero_based ? 0 : request->addr;
	window->length = request->length;
	window->qpn = window->kind == ROVE_KEY_WINDOW_2 ? qpn : 0;
	/* The last flag marks it as bound, should it have no rights. */
	window->access = (request->access & REMOTE_ACCESS) | IB_ACCESS_MW_BIND;
	return true;
}

/* Executes IB_WR_BIND_MW for QP @qpn, under RCU with BHs off. A failure changes nothing. */
bool rove_mw_bind(struct rove_port *port, const struct ib_pd *pd, u32 qpn,
		  const struct rove_send_bind *request)
{
	struct rove_key *window = rove_key_get(port, pd, request->key);
	struct rove_key *mr = rove_key_get(port, pd, request->mr_key);
	bool bound = false;

	if (window && window->kind >= ROVE_KEY_WINDOW_1) {
		write_lock(&window->lock);
		bound = bind(window, mr, qpn, request);
		write_unlock(&window->lock);
	}
	if (mr)
		rove_key_put(mr);
	if (window)
		rove_key_put(window);
	return bound;
}
