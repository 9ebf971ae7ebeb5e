// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/hashtable.h>

#include "net/source.h"

static DEFINE_HASHTABLE(sources, 10);
static DEFINE_SPINLOCK(sources_lock);	/* for writers, in process context */

static struct hlist_head *bucket(const struct rove_address *address)
{
	u32 key = ipv6_addr_hash(&address->ip) + address->net_cookie;

	return &sources[hash_32(key, HASH_BITS(sources))];
}

/*
 * Devices on stacked netdevs share GIDs. rdma_cm binds to the oldest device that
 * has one, so that is the one to be found first and get the packets for QP1.
 */
void rove_source_add(struct rove_source *source)
{
	spin_lock(&sources_lock);
	hlist_add_tail_rcu(&source->link, bucket(&source->address));
	spin_unlock(&sources_lock);
}

void rove_source_remove(struct rove_source *source)
{
	spin_lock(&sources_lock);
	hlist_del_rcu(&source->link);
	spin_unlock(&sources_lock);
}

/* Call under RCU. A NULL @port stands for any. */
const struct rove_source *rove_source_find(const struct rove_address *address,
					   const struct rove_port *port)
{
	const struct rove_source *source;

	hlist_for_each_entry_rcu(source, bucket(address), link)
		if (rove_address_equal(&source->address, address) &&
		    (!port || source->port == port))
			return source;
	return NULL;
}

/*
 * Call under RCU. Linux answers ARP for a macvlan's address on its parent too,
 * so packets for a GID may arrive on a netdev below the one that has it.
 */
const struct rove_source *rove_source_find_above(const struct rove_address *address,
						 struct net_device *lower)
{
	const struct rove_source *source;

	hlist_for_each_entry_rcu(source, bucket(address), link)
		if (ipv6_addr_equal(&source->address.ip, &address->ip) &&
		    source->address.net_cookie == address->net_cookie && !source->is_group &&
		    source->vlan_id == ROVE_NO_VLAN &&
		    netdev_has_upper_dev_all_rcu(lower, source->ndev))
			return source;
	return NULL;
}
