/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A device's one port: what its queue pairs have in common. */
#ifndef ROVE_OBJECT_PORT_H
#define ROVE_OBJECT_PORT_H

#include <rdma/ib_verbs.h>

#include "object/counters.h"
#include "object/limits.h"
#include "diag/rules.h"
#include "object/settings.h"
#include "object/table.h"
#include "object/user.h"

#define ROVE_PORT_NUM	1

struct rove_qp;

struct rove_port {
	struct ib_device *ibdev;
	bool has_v1;		/* it has RoCEv1 GIDs too; never changes */
	u64 net_cookie;		/* of the namespace that the link was added in */
	struct rove_users users;
	struct rove_stats stats;
	struct rove_settings settings;
	struct rove_table keys;
	struct rove_table ahs;
	struct rove_table xrc_srqs;
	struct rove_qp __rcu *gsi_qp;

	struct mutex groups_lock;	/* guards the multicast groups and their members */
	struct list_head groups;
	u32 group_count;

	/* These follow the netdev: written under RTNL, read with READ_ONCE(). */
	enum ib_mtu mtu;
	u32 speed_mbps;
	bool admin_up;
	bool active;

	/* The address of each GID index. ib_core serializes the writers. */
	const struct rove_address __rcu *addresses[ROVE_GID_TABLE_LEN];

	struct rove_rules rules;
	atomic_t flows[2];	/* counts the requesters and the responders that have been made */
	atomic_t ooo_bytes;	/* the bytes in the out-of-order queues of all its QPs */
};

int rove_port_init(struct rove_port *port, struct ib_device *ibdev);
void rove_port_release(struct rove_port *port);

static inline void rove_count_add(struct rove_port *port, enum rove_counter counter, u32 amount)
{
	rove_counters_add(port->stats.common, counter, amount);
}

static inline void rove_count(struct rove_port *port, enum rove_counter counter)
{
	rove_count_add(port, counter, 1);
}

#endif /* ROVE_OBJECT_PORT_H */
