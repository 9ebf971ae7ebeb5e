// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/slab.h>

#include "object/ah.h"

struct rove_ah *rove_ah_create(struct rove_port *port, struct rove_pd *pd,
			       const struct rdma_ah_attr *attr, bool by_user, gfp_t gfp)
{
	struct rove_ah *ah = kzalloc(sizeof(*ah), gfp);
	int err;

	if (!ah)
		return ERR_PTR(-ENOMEM);

	ah->pd = &pd->ibpd;
	ah->user = pd->user;
	err = rove_path_init(&ah->path, attr, by_user) ?:
	      rove_table_reserve(&port->ahs, &ah->id, gfp);
	if (err) {
		kfree(ah);
		return ERR_PTR(err);
	}
	WRITE_ONCE(pd->ah_net_cookie, ah->path.local.net_cookie);
	rove_table_publish(&port->ahs, ah->id, ah);
	return ah;
}

void rove_ah_destroy(struct rove_port *port, struct rove_ah *ah)
{
	rove_table_remove(&port->ahs, ah->id);
	kfree_rcu(ah, rcu);
}

/* A request's copy of a handle may name only a path that a new handle could have. */
static bool ah_path_of_copy(const struct rove_port *port, const struct rove_pd *pd,
			    const struct rove_send_wqe *wr, struct rove_path *path)
{
	const struct rove_address *local = rcu_dereference(port->addresses[wr->route.sgid_index]);

	static_assert(ARRAY_SIZE(port->addresses) > U8_MAX);
	/* The copy lacks the MAC address that RoCEv1 needs. */
	if (!local || local->is_v1)
		return false;
	if (local->net_cookie != READ_ONCE(pd->ah_net_cookie))
		return false;
	path->local = *local;
	memcpy(&path->remote, wr->datagram.dgid, sizeof(path->remote));
	path->flow_label = wr->datagram.flow_label & IB_GRH_FLOWLABEL_MASK;
	path->traffic_class = wr->route.traffic_class;
	path->hop_limit = max_t(u8, wr->route.hop_limit, 1);
	path->service_level = wr->route.service_level;
	/* A kernel client's request has no copy, and so no peer. */
	return !ipv6_addr_any(&path->remote) &&
	       rove_path_is_ipv4(path) == ipv6_addr_v4mapped(&local->ip);
}

/* Call under RCU. Return: whether @wr names a handle of @pd, or has a copy of one that has gone. */
bool rove_ah_copy_path(struct rove_port *port, const struct ib_pd *pd,
		       const struct rove_send_wqe *wr, struct rove_path *path)
{
	const struct rove_ah *ah = rove_table_find(&port->ahs, wr->datagram.ah);

	/* Nothing may show whether another user has a handle of that number. */
	if (unlikely(!ah || ah->user != to_rove_pd(pd)->user))
		return ah_path_of_copy(port, to_rove_pd(pd), wr, path);
	*path = ah->path;
	return ah->pd == pd;
}
