/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Multicast groups, and the QPs attached to each. ibv_attach_mcast() names no netdev, so a group
 * listens on each one that gives the port a GID in the caller's namespace. But it is joined, by
 * IGMP or MLD, only on the port's own netdev. On a VLAN above that, rdma_cm joins it.
 */
#ifndef ROVE_NET_MCAST_H
#define ROVE_NET_MCAST_H

#include "net/gid.h"

/* ib_core attaches a QP once for each LID that it is given, and detaches it as often. */
struct rove_mcast_member {
	struct list_head link;
	u64 net_cookie;		/* of the namespace whose packets it gets */
	u32 qpn;
	u32 attachments;
	struct rcu_head rcu;
};

/* Written under the port's groups_lock, and read under RCU. */
struct rove_mcast {
	struct rove_gid gid;	/* has only the port and the IP address, and is not in the hash */
	struct list_head listeners;
	struct list_head members;
	u32 attachments;
	struct list_head link;
};

/* A group on one netdev. Packets find it by its GID. */
struct rove_mcast_listener {
	struct rove_gid gid;
	struct rove_mcast *group;
	struct list_head link;
};

int rove_mcast_attach(struct rove_port *port, struct net_device *ndev, const union ib_gid *gid,
		      u32 qpn, bool may_use_ndev);
int rove_mcast_detach(struct rove_port *port, const union ib_gid *gid, u32 qpn);

static inline const struct rove_mcast *rove_gid_to_mcast(const struct rove_gid *gid)
{
	return gid->is_group ? container_of(gid, struct rove_mcast_listener, gid)->group : NULL;
}

#endif /* ROVE_NET_MCAST_H */
