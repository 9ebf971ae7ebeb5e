/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Multicast groups: a port's IGMP and MLD memberships, and the QPs attached to each. */
#ifndef ROVE_NET_MCAST_H
#define ROVE_NET_MCAST_H

#include "net/gid.h"

/* ib_core attaches a QP once for each LID that it is given, and detaches it as often. */
struct rove_mcast_member {
	struct list_head link;
	u32 qpn;
	u32 attachments;
	struct rcu_head rcu;
};

/* Written under the port's groups_lock. Packets find it, by its GID and under RCU. */
struct rove_mcast {
	struct rove_gid gid;
	struct list_head members;
	u32 attachments;
	struct list_head link;
};

int rove_mcast_attach(struct rove_port *port, struct net_device *ndev, const union ib_gid *gid,
		      u32 qpn);
int rove_mcast_detach(struct rove_port *port, struct net_device *ndev, const union ib_gid *gid,
		      u32 qpn);

static inline const struct rove_mcast *rove_gid_to_mcast(const struct rove_gid *gid)
{
	return gid->is_group ? container_of(gid, struct rove_mcast, gid) : NULL;
}

#endif /* ROVE_NET_MCAST_H */
