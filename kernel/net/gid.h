/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The local GIDs of all devices: the addresses that rove sends from and listens on. */
#ifndef ROVE_NET_GID_H
#define ROVE_NET_GID_H

#include "object/path.h"
#include "object/port.h"

#define ROVE_NO_VLAN	0xffff

struct rove_endpoint;

/* Constant once added. ib_core holds the netdev for a grace period after removal. */
struct rove_gid {
	struct hlist_node link;
	struct rove_address address;
	struct rove_port *port;
	u16 vlan_id;
	bool is_group;		/* multicast: no endpoint, and no ndev unless rove has joined it */
	struct net_device *ndev;
	struct rove_endpoint *endpoint;
	struct rcu_head rcu;
};

void rove_gid_add(struct rove_gid *gid);
void rove_gid_remove(struct rove_gid *gid);
const struct rove_gid *rove_gid_find(const struct rove_address *address,
				     const struct rove_port *port);
const struct rove_gid *rove_gid_find_next(const struct rove_gid *gid);
bool rove_netdev_has_subnet_of(const struct net_device *ndev, __be32 ip);
const struct rove_gid *rove_gid_find_near(const struct rove_address *address,
					  struct net_device *ndev);

#endif /* ROVE_NET_GID_H */
