// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/if_vlan.h>
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "net/mcast.h"
#include "object/limits.h"

/* The IP layer then sends the IGMP or MLD reports, and sets the netdev's MAC filter. */
static int mcast_join(struct rove_mcast *group, struct net_device *ndev, const union ib_gid *gid)
{
	struct rove_address *address = &group->gid.address;
	struct in_device *in_dev;
	int err = -EAFNOSUPPORT;

	rtnl_lock();
	rove_address_init(address, gid, ndev);
	in_dev = __in_dev_get_rtnl(ndev);
	if (!ipv6_addr_v4mapped(&address->ip)) {
		if (IS_ENABLED(CONFIG_IPV6) && __in6_dev_get(ndev))
			err = ipv6_dev_mc_inc(ndev, &address->ip);
	} else if (in_dev) {
		ip_mc_inc_group(in_dev, address->ip.s6_addr32[3]);
		err = 0;
	}
	rtnl_unlock();
	return err;
}

static void mcast_leave(const struct rove_mcast *group, struct net_device *ndev)
{
	const struct rove_address *address = &group->gid.address;
	struct in_device *in_dev;

	rtnl_lock();
	/* A netdev forgets its groups when it changes namespace. */
	if (dev_net(ndev)->net_cookie == address->net_cookie) {
		in_dev = __in_dev_get_rtnl(ndev);
		if (!ipv6_addr_v4mapped(&address->ip)) {
			if (IS_ENABLED(CONFIG_IPV6))
				ipv6_dev_mc_dec(ndev, &address->ip);
		} else if (in_dev) {
			ip_mc_dec_group(in_dev, address->ip.s6_addr32[3]);
		}
	}
	rtnl_unlock();
}

static struct rove_mcast *mcast_create(struct rove_port *port, struct net_device *ndev,
				       const union ib_gid *gid)
{
	struct rove_mcast *group;
	int err;

	if (port->group_count == ROVE_MAX_GROUPS)
		return ERR_PTR(-ENOMEM);
	group = kzalloc(sizeof(*group), GFP_KERNEL_ACCOUNT);
	if (!group)
		return ERR_PTR(-ENOMEM);
	err = mcast_join(group, ndev, gid);
	if (err) {
		kfree(group);
		return ERR_PTR(err);
	}

	INIT_LIST_HEAD(&group->members);
	group->gid.port = port;
	group->gid.is_group = true;
	group->gid.vlan_id = is_vlan_dev(ndev) ? vlan_dev_vlan_id(ndev) : ROVE_NO_VLAN;
	rove_gid_add(&group->gid);
	list_add(&group->link, &port->groups);
	port->group_count++;
	return group;
}

static void mcast_destroy(struct rove_port *port, struct net_device *ndev, struct rove_mcast *group)
{
	port->group_count--;
	list_del(&group->link);
	rove_gid_remove(&group->gid);
	mcast_leave(group, ndev);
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

static int mcast_add_member(struct rove_mcast *group, u32 qpn)
{
	struct rove_mcast_member *member = mcast_find_member(group, qpn);

	if (group->attachments == ROVE_MAX_GROUP_QPS)
		return -ENOMEM;
	if (!member) {
		member = kzalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
		if (!member)
			return -ENOMEM;
		member->qpn = qpn;
		list_add_tail_rcu(&member->link, &group->members);
	}
	member->attachments++;
	group->attachments++;
	return 0;
}

/* @ndev is the port's own. */
int rove_mcast_attach(struct rove_port *port, struct net_device *ndev, const union ib_gid *gid,
		      u32 qpn)
{
	struct rove_mcast *group;
	int err;

	mutex_lock(&port->groups_lock);
	group = mcast_find(port, gid) ?: mcast_create(port, ndev, gid);
	err = PTR_ERR_OR_ZERO(group) ?: mcast_add_member(group, qpn);
	if (!IS_ERR(group) && !group->attachments)
		mcast_destroy(port, ndev, group);
	mutex_unlock(&port->groups_lock);
	return err;
}

int rove_mcast_detach(struct rove_port *port, struct net_device *ndev, const union ib_gid *gid,
		      u32 qpn)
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
			mcast_destroy(port, ndev, group);
		err = 0;
	}
	mutex_unlock(&port->groups_lock);
	return err;
}
