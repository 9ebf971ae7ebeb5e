// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/slab.h>

#include "object/ah.h"

struct rove_ah *rove_ah_create(struct rove_port *port, const struct ib_pd *pd,
			       const struct rdma_ah_attr *attr, gfp_t gfp)
{
	struct rove_ah *ah = kzalloc(sizeof(*ah), gfp);
	int err;

	if (!ah)
		return ERR_PTR(-ENOMEM);

	ah->pd = pd;
	err = rove_path_init(&ah->path, attr) ?: rove_table_reserve_next(&port->ahs, &ah->id, gfp);
	if (err) {
		kfree(ah);
		return ERR_PTR(err);
	}
	rove_table_publish(&port->ahs, ah->id, ah);
	return ah;
}

void rove_ah_destroy(struct rove_port *port, struct rove_ah *ah)
{
	rove_table_remove(&port->ahs, ah->id);
	kfree_rcu(ah, rcu);
}

/* Return: whether @pd has a handle with this number. */
bool rove_ah_copy_path(struct rove_port *port, const struct ib_pd *pd, u32 id,
		       struct rove_path *path)
{
	const struct rove_ah *ah;
	bool found;

	rcu_read_lock();
	ah = rove_table_find(&port->ahs, id);
	found = ah && ah->pd == pd;
	if (found)
		*path = ah->path;
	rcu_read_unlock();
	return found;
}
