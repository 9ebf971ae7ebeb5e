/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* An address vector as plain data, which holds no reference and may be copied. */
#ifndef ROVE_OBJECT_PATH_H
#define ROVE_OBJECT_PATH_H

#include <net/ipv6.h>
#include <rdma/ib_verbs.h>

/* A local GID. Other netdevs and namespaces may have the same IP address. */
struct rove_address {
	struct in6_addr ip;	/* IPv4 is mapped into IPv6, as in a GID */
	u64 net_cookie;
	int ifindex;
	u32 is_v1;		/* RoCEv1, which has GIDs of its own */
};

struct rove_path {
	struct rove_address local;
	struct in6_addr remote;
	u32 flow_label;
	u8 traffic_class;
	u8 hop_limit;
	u8 service_level;
	u8 remote_mac[ETH_ALEN];	/* only for RoCEv1 */
};

void rove_address_init(struct rove_address *address, const union ib_gid *gid,
		       const struct net_device *ndev);
bool rove_may_use_netdev(const struct net_device *ndev);
int rove_path_init(struct rove_path *path, const struct rdma_ah_attr *attr, bool by_user);

static inline bool rove_address_equal(const struct rove_address *a, const struct rove_address *b)
{
	return ipv6_addr_equal(&a->ip, &b->ip) && a->net_cookie == b->net_cookie &&
	       a->ifindex == b->ifindex && a->is_v1 == b->is_v1;
}

static inline bool rove_path_is_ipv4(const struct rove_path *path)
{
	return ipv6_addr_v4mapped(&path->remote);
}

#endif /* ROVE_OBJECT_PATH_H */
