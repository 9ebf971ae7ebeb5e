// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/hashtable.h>

#include "net/gid.h"

static DEFINE_HASHTABLE(gid_hash, 10);
static DEFINE_SPINLOCK(gid_hash_lock);	/* for writers, in process context */

static struct hlist_head *gid_bucket(const struct rove_address *address)
{
	u32 key = ipv6_addr_hash(&address->ip) + address->net_cookie;

	return &gid_hash[hash_32(key, HASH_BITS(gid_hash))];
}

/*
 * Devices on stacked netdevs share GIDs. rdma_cm binds to the oldest device that
 * has one, so that is the one to be found first and get the packets for QP1.
 */
void rove_gid_add(struct rove_gid *gid)
{
	spin_lock(&gid_hash_lock);
	hlist_add_tail_rcu(&gid->link, gid_bucket(&gid->address));
	spin_unlock(&gid_hash_lock);
}

void rove_gid_remove(struct rove_gid *gid)
{
	spin_lock(&gid_hash_lock);
	hlist_del_rcu(&gid->link);
	spin_unlock(&gid_hash_lock);
}

/* Call under RCU. A NULL @port stands for any. */
const struct rove_gid *rove_gid_find(const struct rove_address *address,
				     const struct rove_port *port)
{
	const struct rove_gid *gid;

	hlist_for_each_entry_rcu(gid, gid_bucket(address), link)
		if (rove_address_equal(&gid->address, address) &&
		    (!port || gid->port == port))
			return gid;
	return NULL;
}

/*
 * Call under RCU. Linux answers ARP for a macvlan's address on its parent too,
 * so packets for a GID may arrive on a netdev below the one that has it.
 */
const struct rove_gid *rove_gid_find_above(const struct rove_address *address,
					   struct net_device *lower)
{
	const struct rove_gid *gid;

	hlist_for_each_entry_rcu(gid, gid_bucket(address), link)
		if (ipv6_addr_equal(&gid->address.ip, &address->ip) &&
		    gid->address.net_cookie == address->net_cookie && !gid->is_group &&
		    gid->vlan_id == ROVE_NO_VLAN &&
		    netdev_has_upper_dev_all_rcu(lower, gid->ndev))
			return gid;
	return NULL;
}
