// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A memory window: a key that gives a peer access to part of a pinned MR.
 *
 * Type 1 can be bound again at any time, is unbound by an empty range, and
 * serves every QP of its PD. Type 2 must be invalidated before it is bound
 * again, and serves only the QP that bound it.
 */
#include "mem/access.h"
#include "mem/kinds.h"

#define REMOTE_ACCESS (IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

struct window_key {
	struct rove_key key;
	/* Under the key's lock. */
	struct rove_key *mr;	/* NULL while it is unbound */
	u64 mr_offset;
};

static struct window_key *to_window_key(struct rove_key *key)
{
	return container_of(key, struct window_key, key);
}

static void *window_key_map(struct rove_key *key, u64 offset, u32 *length, bool write)
{
	const struct window_key *window = to_window_key(key);

	return rove_key_map(window->mr, window->mr_offset + offset, length, write);
}

static void window_key_unbind(struct rove_key *key)
{
	struct window_key *window = to_window_key(key);

	lockdep_assert_held_write(&key->lock);

	key->access = 0;
	key->qpn = 0;
	/* Pairs with rove_key_forbid_windows(): the MR may be freed once it has no windows. */
	if (window->mr)
		atomic_dec_return_release(&window->mr->windows);
	window->mr = NULL;
}

static void window_key_release(struct rove_key *key)
{
	write_lock_bh(&key->lock);
	window_key_unbind(key);
	write_unlock_bh(&key->lock);
}

static const struct rove_key_ops type_1_ops = {
	.map = window_key_map,
	.release = window_key_release,
};

static const struct rove_key_ops type_2_ops = {
	.map = window_key_map,
	.invalidate = window_key_unbind,
	.release = window_key_release,
};

struct rove_key *rove_window_key_create(struct ib_pd *pd, enum ib_mw_type type)
{
	return rove_key_alloc(sizeof(struct window_key),
			      type == IB_MW_TYPE_1 ? &type_1_ops : &type_2_ops, pd) ?:
	       ERR_PTR(-ENOMEM);
}

/* On success the MR has one more window, and so cannot be destroyed. */
static bool window_hold_mr(struct rove_key *mr, const struct rove_send_bind *request)
{
	const struct rove_sge empty = { .key = request->mr_key };
	u32 needs = IB_ACCESS_MW_BIND;

	if (request->access & REMOTE_ACCESS & ROVE_ACCESS_WRITES)
		needs |= IB_ACCESS_LOCAL_WRITE;
	/* A window's length may not fit in an SGE, so the range is checked apart. */
	return mr && mr->pages && !rove_key_check(mr, &empty, needs, 0) &&
	       rove_key_covers(mr, request->addr, request->length) &&
	       atomic_inc_unless_negative(&mr->windows);
}

static bool window_bind(struct rove_key *key, struct rove_key *mr, u32 qpn,
			const struct rove_send_bind *request)
{
	bool zero_based = request->access & IB_ZERO_BASED;
	struct window_key *window = to_window_key(key);
	bool type_1 = key->ops == &type_1_ops;

	lockdep_assert_held_write(&key->lock);

	if (type_1 ? zero_based : key->access || !request->length)
		return false;
	if (request->length && !window_hold_mr(mr, request))
		return false;

	window_key_unbind(key);
	WRITE_ONCE(key->value, request->key);
	if (!request->length)
		return true;

	window->mr = mr;
	window->mr_offset = request->addr - mr->iova;
	key->is_strict = mr->is_strict;
	key->shadow = mr->shadow;
	key->shadow_offset = window->mr_offset;
	key->iova = zero_based ? 0 : request->addr;
	key->length = request->length;
	key->qpn = type_1 ? 0 : qpn;
	/* The last flag keeps a window that is bound with no rights from looking free. */
	key->access = (request->access & REMOTE_ACCESS) | IB_ACCESS_MW_BIND;
	return true;
}

/* Executes IB_WR_BIND_MW for QP @qpn. */
bool rove_window_key_bind(struct rove_port *port, const struct ib_pd *pd, u32 qpn,
			  const struct rove_send_bind *request)
{
	struct rove_key *key = rove_key_get(port, pd, request->key);
	struct rove_key *mr = rove_key_get(port, pd, request->mr_key);
	bool bound = false;

	if (key && (key->ops == &type_1_ops || key->ops == &type_2_ops)) {
		write_lock(&key->lock);
		bound = window_bind(key, mr, qpn, request);
		write_unlock(&key->lock);
	}
	if (mr)
		rove_key_put(mr);
	if (key)
		rove_key_put(key);
	return bound;
}
