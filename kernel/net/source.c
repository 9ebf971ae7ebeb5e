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
 * A device on a VLAN shares its GIDs with a device on the netdev below. The
 * one for which it is @own_netdev goes first, and so gets the packets for QP1.
 */
void rove_source_add(struct rove_source *source, bool own_netdev)
{
	spin_lock(&sources_lock);
	if (own_netdev)
		hlist_add_head_rcu(&source->link, bucket(&source->address));
	else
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
