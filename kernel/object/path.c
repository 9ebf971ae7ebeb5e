// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <rdma/ib_cache.h>

#include "object/path.h"

#define DEFAULT_HOP_LIMIT	64

/* Call under RCU or RTNL, which keep the netdev's namespace from being freed. */
void rove_address_init(struct rove_address *address, const union ib_gid *gid,
		       const struct net_device *ndev)
{
	memcpy(&address->ip, gid->raw, sizeof(address->ip));
	address->net_cookie = dev_net(ndev)->net_cookie;
	address->ifindex = ndev->ifindex;
	address->is_v1 = false;
}

/*
 * ib_core's shared mode shows a device's GIDs in every namespace. But a process that used one
 * of another namespace would pass that one's firewall, and not its own.
 */
bool rove_may_use_netdev(const struct net_device *ndev)
{
	const struct net *net;
	bool allowed;

	rcu_read_lock();
	net = dev_net(ndev);
	allowed = net_eq(net, current->nsproxy->net_ns) || ns_capable(net->user_ns, CAP_NET_ADMIN);
	rcu_read_unlock();
	return allowed;
}

/*
 * ib_core has checked that there is a GRH, and has looked up its source GID.
 * Return: -EPERM if the calling process asks for it (@by_user), and may not use that GID.
 */
int rove_path_init(struct rove_path *path, const struct rdma_ah_attr *attr, bool by_user)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);
	const struct net_device *ndev;

	rcu_read_lock();
	ndev = rdma_read_gid_attr_ndev_rcu(grh->sgid_attr);
	if (!IS_ERR(ndev) && by_user && !rove_may_use_netdev(ndev))
		ndev = ERR_PTR(-EPERM);
	if (!IS_ERR(ndev))
		rove_address_init(&path->local, &grh->sgid_attr->gid, ndev);
	rcu_read_unlock();
	if (IS_ERR(ndev))
		return PTR_ERR(ndev);

	memcpy(&path->remote, grh->dgid.raw, sizeof(path->remote));
	/* UCX sets all 32 bits, and adapters take the low 20. */
	path->flow_label = grh->flow_label & IB_GRH_FLOWLABEL_MASK;
	path->traffic_class = grh->traffic_class;
	path->service_level = rdma_ah_get_sl(attr);
	path->hop_limit = grh->hop_limit ?: DEFAULT_HOP_LIMIT;
	path->local.is_v1 = grh->sgid_attr->gid_type == IB_GID_TYPE_ROCE;
	memcpy(path->remote_mac, attr->roce.dmac, ETH_ALEN);
	if (path->local.is_v1)
		return 0;
	return rove_path_is_ipv4(path) == ipv6_addr_v4mapped(&path->local.ip) ? 0 : -EINVAL;
}
