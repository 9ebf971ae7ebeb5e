/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Multicast groups: a port's IGMP and MLD memberships, and the QPs attached to each. */
#ifndef ROVE_NET_GROUP_H
#define ROVE_NET_GROUP_H

#include "net/source.h"

/* ib_core attaches a QP once for each LID that it is given, and detaches it as often. */
struct rove_member {
	struct list_head link;
	u32 qpn;
	u32 attachments;
	struct rcu_head rcu;
};

/* Written under the port's groups_lock. Packets find it, as a source, under RCU. */
struct rove_group {
	struct rove_source source;
	struct list_head members;
	u32 attachments;
	struct list_head link;
};

int rove_group_attach(struct rove_port *port, struct net_device *ndev, const union ib_gid *gid,
		      u32 qpn);
int rove_group_detach(struct rove_port *port, struct net_device *ndev, const union ib_gid *gid,
		      u32 qpn);

static inline const struct rove_group *rove_source_group(const struct rove_source *source)
{
	return source->is_group ? container_of(source, struct rove_group, source) : NULL;
}

#endif /* ROVE_NET_GROUP_H */
