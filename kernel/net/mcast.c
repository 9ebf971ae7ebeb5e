// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Attaches QPs to multicast groups, and has each group listen on the right netdevs. */
#include <linux/if_vlan.h>
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "net/mcast.h"
#include "object/limits.h"

/*
 * Joins the group in the IP layer, which then sends the IGMP or MLD reports, and sets the netdev's
 * MAC filter.
 */
static int mcast_set_joined(const struct rove_gid *gid, bool join)
{
	const struct in6_addr *ip = &gid->address.ip;
	struct in_device *in_dev;
	int err = -EAFNOSUPPORT;

	rtnl_lock();
	in_dev = __in_dev_get_rtnl(gid->ndev);
	/* A netdev forgets its groups when it changes namespace. */
	if (dev_net(gid->ndev)->net_cookie != gid->address.net_cookie) {
		err = -ENODEV;
	} else if (!ipv6_addr_v4mapped(ip)) {
		if (IS_ENABLED(CONFIG_IPV6) && __in6_dev_get(gid->ndev))
			err = (join ? ipv6_dev_mc_inc : ipv6_dev_mc_dec)(gid->ndev, ip);
	} else if (in_dev) {
		(join ? ip_mc_inc_group : ip_mc_dec_group)(in_dev, ip->s6_addr32[3]);
		err = 0;
	}
	rtnl_unlock();
	return err;
}

/* Has the group listen on the netdev of @place, and join it there if that has an ndev. */
static int mcast_listen(struct rove_mcast *group, struct rove_gid place)
{
	struct rove_mcast_listener *listener;
	int err;

	place.address.ip = group->gid.address.ip;
	place.address.is_v1 = false;
	place.port = group->gid.port;
	place.is_group = true;
	list_for_each_entry(listener, &group->listeners, link)
		if (rove_address_equal(&listener->gid.address, &place.address))
			return 0;

	listener = kmalloc(sizeof(*listener), GFP_KERNEL_ACCOUNT);
	if (!listener)
		return -ENOMEM;
	err = place.ndev ? mcast_set_joined(&place, true) : 0;
	if (err) {
		kfree(listener);
		return err;
	}
	listener->gid = place;
	listener->group = group;
	list_add(&listener->link, &group->listeners);
	rove_gid_add(&listener->gid);
	return 0;
}

/*
 * Return: whether the port's GID at @index is in the caller's namespace, on a netdev above @own
 * that needs a listener. A macvlan or an ipvlan beside @own does not: its packets reach both.
 */
static bool mcast_find_upper(struct rove_port *port, u32 index, const struct net_device *own,
			     struct rove_gid *place)
{
	const struct rove_address *address;
	const struct rove_gid *gid;
	bool found;

	rcu_read_lock();
	address = rcu_dereference(port->addresses[index]);
	gid = address ? container_of(address, struct rove_gid, address) : NULL;
	found = gid && address->net_cookie == current->nsproxy->net_ns->net_cookie &&
		(address->net_cookie != dev_net(own)->net_cookie || is_vlan_dev(gid->ndev) ||
		 dev_get_iflink(gid->ndev) == address->ifindex);
	if (found)
		*place = (struct rove_gid){ .address = *address, .vlan_id = gid->vlan_id };
	rcu_read_unlock();
	return found;
}

/* *@net_cookie gets the caller's namespace or, if the port has no GID there, that of @own. */
static int mcast_listen_for_caller(struct rove_mcast *group, struct net_device *own,
				   bool may_use_own, u64 *net_cookie)
{
	struct rove_gid place = {
		.ndev = own,
		.vlan_id = is_vlan_dev(own) ? vlan_dev_vlan_id(own) : ROVE_NO_VLAN,
	}, upper;
	bool uses_own = true;
	u32 index;
	int err;

	rcu_read_lock();
	rove_address_init(&place.address, &(union ib_gid){}, own);
	rcu_read_unlock();
	*net_cookie = place.address.net_cookie;

	for (index = 0; index < ROVE_GID_TABLE_LEN; index++) {
		if (!mcast_find_upper(group->gid.port, index, own, &upper))
			continue;
		*net_cookie = upper.address.net_cookie;
		uses_own = *net_cookie == place.address.net_cookie;
		if (uses_own && upper.address.ifindex == place.address.ifindex)
			continue;
		err = mcast_listen(group, upper);
		if (err)
			return err;
	}
	if (!uses_own)
		return 0;
	return may_use_own ? mcast_listen(group, place) : -EPERM;
}

static struct rove_mcast *mcast_create(struct rove_port *port, const union ib_gid *gid)
{
	struct rove_mcast *group;

	if (port->group_count == ROVE_MAX_GROUPS)
		return NULL;
	group = kzalloc(sizeof(*group), GFP_KERNEL_ACCOUNT);
	if (!group)
		return NULL;
	INIT_LIST_HEAD(&group->listeners);
	INIT_LIST_HEAD(&group->members);
	memcpy(&group->gid.address.ip, gid->raw, sizeof(gid->raw));
	group->gid.port = port;
	list_add(&group->link, &port->groups);
	port->group_count++;
	return group;
}

static void mcast_destroy(struct rove_port *port, struct rove_mcast *group)
{
	struct rove_mcast_listener *listener, *next;

	list_for_each_entry_safe(listener, next, &group->listeners, link) {
		rove_gid_remove(&listener->gid);
		if (listener->gid.ndev)
			mcast_set_joined(&listener->gid, false);
		kfree_rcu(listener, gid.rcu);
	}
	port->group_count--;
	list_del(&group->link);
	kfree_rcu(group, gid.rcu);
}

static struct rove_mcast *mcast_find(struct rove_port *port, const union ib_gid *gid)
{
	struct rove_mcast *group;

	list_for_each_entry(group, &port->groups, link)
		if (!memcmp(&group->gid.address.ip, gid->raw, sizeof(gid->raw)))
			return group;
	return NULL;
}

static struct rove_mcast_member *mcast_find_member(struct rove_mcast *group, u32 qpn)
{
	struct rove_mcast_member *member;

	list_for_each_entry(member, &group->members, link)
		if (member->qpn == qpn)
			return member;
	return NULL;
}

static int mcast_add_member(struct rove_mcast *group, u32 qpn, u64 net_cookie)
{
	struct rove_mcast_member *member = mcast_find_member(group, qpn);

	if (group->attachments == ROVE_MAX_GROUP_QPS)
		return -ENOMEM;
	if (!member) {
		member = kzalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
		if (!member)
			return -ENOMEM;
		member->qpn = qpn;
		member->net_cookie = net_cookie;
		list_add_tail_rcu(&member->link, &group->members);
	}
	member->attachments++;
	group->attachments++;
	return 0;
}

/* @ndev is the port's own. Return: -EPERM if the caller has no netdev of the port to listen on. */
int rove_mcast_attach(struct rove_port *port, struct net_device *ndev, const union ib_gid *gid,
		      u32 qpn, bool may_use_ndev)
{
	struct rove_mcast *group;
	int err = -ENOMEM;
	u64 net_cookie;

	mutex_lock(&port->groups_lock);
	group = mcast_find(port, gid) ?: mcast_create(port, gid);
	if (group)
		err = mcast_listen_for_caller(group, ndev, may_use_ndev, &net_cookie) ?:
		      mcast_add_member(group, qpn, net_cookie);
	if (group && !group->attachments)
		mcast_destroy(port, group);
	mutex_unlock(&port->groups_lock);
	return err;
}

int rove_mcast_detach(struct rove_port *port, const union ib_gid *gid, u32 qpn)
{
	struct rove_mcast_member *member;
	struct rove_mcast *group;
	int err = -EINVAL;

	mutex_lock(&port->groups_lock);
	group = mcast_find(port, gid);
	member = group ? mcast_find_member(group, qpn) : NULL;
	if (member) {
		if (!--member->attachments) {
			list_del_rcu(&member->link);
			kfree_rcu(member, rcu);
		}
		if (!--group->attachments)
			mcast_destroy(port, group);
		err = 0;
	}
	mutex_unlock(&port->groups_lock);
	return err;
}
