// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A hash of every device's GIDs, by IP address and namespace, in which received packets find
 * theirs.
 */
#include <linux/hashtable.h>
#include <linux/inetdevice.h>
#include <net/l3mdev.h>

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

/* Call under RCU. Return: the GID with @address on @port, or on any port if that is NULL. */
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

/* Call under RCU. Return: the next GID with the same address, which is another device's. */
const struct rove_gid *rove_gid_find_next(const struct rove_gid *gid)
{
	const struct rove_address *address = &gid->address;

	hlist_for_each_entry_continue_rcu(gid, link)
		if (rove_address_equal(&gid->address, address))
			return gid;
	return NULL;
}

/* Call under RCU. */
bool rove_netdev_has_subnet_of(const struct net_device *ndev, __be32 ip)
{
	const struct in_device *in_dev = __in_dev_get_rcu(ndev);
	const struct in_ifaddr *ifa;

	if (!in_dev)
		return false;
	in_dev_for_each_ifa_rcu(ifa, in_dev)
		if (inet_ifa_match(ip, ifa))
			return true;
	return false;
}

/* Would a peer on @gid's subnet be on one of @ndev's too? */
static bool gid_shares_subnet(const struct rove_gid *gid, const struct net_device *ndev)
{
	return ipv6_addr_v4mapped(&gid->address.ip) &&
	       l3mdev_master_ifindex_rcu(ndev) == l3mdev_master_ifindex_rcu(gid->ndev) &&
	       rove_netdev_has_subnet_of(ndev, gid->address.ip.s6_addr32[3]);
}

static int netdev_is_macsec(struct net_device *ndev, struct netdev_nested_priv *unused)
{
	return netif_is_macsec(ndev);
}

/* Call under RCU. Return: whether MACsec has checked the frames that come in by @ndev. */
static bool netdev_has_macsec(struct net_device *ndev)
{
	struct netdev_nested_priv none = {};

	return netif_is_macsec(ndev) ||
	       netdev_walk_all_lower_dev_rcu(ndev, netdev_is_macsec, &none);
}

/*
 * Call under RCU, for a packet that came in by @ndev. Linux answers ARP for any of its
 * addresses on any netdev. So a peer may send a GID's packets to a macvlan's parent, or to
 * another NIC on the same subnet. From anywhere else they would cross between networks.
 * A GID behind MACsec takes no packet that has come round it, in the clear.
 */
const struct rove_gid *rove_gid_find_near(const struct rove_address *address,
					  struct net_device *ndev)
{
	const struct rove_gid *gid, *near = NULL;

	hlist_for_each_entry_rcu(gid, gid_bucket(address), link) {
		if (!ipv6_addr_equal(&gid->address.ip, &address->ip) ||
		    gid->address.net_cookie != address->net_cookie ||
		    gid->address.is_v1 != address->is_v1)
			continue;
		if (gid->address.ifindex == ndev->ifindex)
			return gid;
		if (near || gid->is_group || gid->vlan_id != ROVE_NO_VLAN ||
		    (netdev_has_macsec(gid->ndev) && !netdev_has_macsec(ndev)))
			continue;
		if (netdev_has_upper_dev_all_rcu(ndev, gid->ndev) || gid_shares_subnet(gid, ndev))
			near = gid;
	}
	return near;
}
