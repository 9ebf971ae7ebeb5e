// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A connected QP caches its route, as a look-up is a large part of a small message's cost.
 * dst_cache would take per-CPU memory for each direction of each QP.
 *
 * A cached route does not keep its netdev from going away, but it points into its
 * network namespace, on which rove holds no reference. So the caches are on a list,
 * and are emptied when their namespace goes.
 */
#include <net/inet_ecn.h>
#include <net/ip6_fib.h>
#include <net/ip6_route.h>
#include <net/ip_fib.h>
#include <net/route.h>

#include "net/gid.h"
#include "net/routing.h"

static HLIST_HEAD(caches);
static DEFINE_SPINLOCK(caches_lock);	/* BHs off; not taken while a route stays valid */

/*
 * If a look-up names a netdev and fails, IPv4 takes the peer to be on that netdev's link. That
 * suits a peer that has no route. It does not suit one whose route or rule is "prohibit",
 * "blackhole" or "unreachable".
 */
static bool route_is_forbidden(struct net *net, const struct net_device *ndev, struct flowi4 flow)
{
	struct fib_result result;
	int err = fib_lookup(net, &flow, &result, 0);

	/* An "unreachable" rule gives the same error as no route. But a subnet has a route. */
	return err == -ENETUNREACH ? rove_netdev_has_subnet_of(ndev, flow.daddr) : err;
}

static struct dst_entry *route_lookup_ipv4(struct net *net, const struct net_device *ndev,
					   const struct rove_path *path, u16 source_port)
{
	struct rtable *rt;
	struct flowi4 flow;

	flowi4_init_output(&flow, path->local.ifindex, 0, path->traffic_class & ~INET_ECN_MASK,
			   RT_SCOPE_UNIVERSE, IPPROTO_UDP, 0, path->remote.s6_addr32[3],
			   path->local.ip.s6_addr32[3], htons(ROVE_UDP_PORT), htons(source_port),
			   sock_net_uid(net, NULL));
	if (route_is_forbidden(net, ndev, flow))
		return NULL;
	rt = ip_route_output_key(net, &flow);
	return IS_ERR(rt) ? NULL : &rt->dst;
}

static struct dst_entry *route_lookup_ipv6(struct net *net, const struct rove_path *path,
					   u16 source_port, u32 *cookie)
{
#if IS_ENABLED(CONFIG_IPV6)
	struct flowi6 flow = {
		.flowi6_oif = path->local.ifindex,
		.flowi6_proto = IPPROTO_UDP,
		.flowi6_uid = sock_net_uid(net, NULL),
		.saddr = path->local.ip,
		.daddr = path->remote,
		.flowlabel = ip6_make_flowinfo(path->traffic_class, htonl(path->flow_label)),
		.fl6_sport = htons(source_port),
		.fl6_dport = htons(ROVE_UDP_PORT),
	};
	struct dst_entry *dst;

	/* The default GID is link-local IPv6, even with ipv6.disable=1. */
	if (!ipv6_mod_enabled())
		return NULL;

	/*
	 * With a source address, the interface is a mere preference unless the flag insists on it.
	 * But the flag also skips a route that forbids the peer, so it is for a second try.
	 */
	dst = ip6_route_output(net, NULL, &flow);
	if (!dst->error && dst->dev->ifindex != path->local.ifindex) {
		dst_release(dst);
		dst = ip6_route_output_flags(net, NULL, &flow, RT6_LOOKUP_F_IFACE);
	}
	if (dst->error) {
		dst_release(dst);
		return NULL;
	}
	dst = xfrm_lookup_route(net, dst, flowi6_to_flowi(&flow), NULL, 0);
	if (IS_ERR(dst))
		return NULL;
	*cookie = rt6_get_cookie(container_of(dst, struct rt6_info, dst));
	return dst;
#else
	return NULL;
#endif
}

/* Takes over the caller's reference to @dst, which may be NULL. */
static void route_cache_set(struct rove_route *cache, struct dst_entry *dst, const struct net *net)
{
	dst_release(rcu_replace_pointer(cache->dst, dst, lockdep_is_held(&caches_lock)));
	hlist_del_init(&cache->link);
	if (dst) {
		cache->net = net;
		hlist_add_head(&cache->link, &caches);
	}
}

static struct dst_entry *route_cache_get(struct rove_route *cache)
{
	struct dst_entry *dst = rcu_dereference(cache->dst);

	return dst && dst_check(dst, cache->cookie) ? dst : NULL;
}

/**
 * rove_route_get() - find the route for a path
 * @cache: one that is used for this path alone, or NULL
 * @path: the addresses
 * @source_port: the flow's UDP port, for multipath routes
 * @net: receives the route's namespace
 *
 * Call under RCU with BHs off. *@net is good until that section ends.
 *
 * Return: the route, or NULL if there is none just now. The caller gets a reference only if
 * it has no @cache: all flows to one peer would be counting theirs in one cache line.
 */
struct dst_entry *rove_route_get(struct rove_route *cache, const struct rove_path *path,
				 u16 source_port, struct net **net)
{
	const struct rove_gid *gid = rove_gid_find(&path->local, NULL);
	struct dst_entry *dst;
	u32 cookie = 0;

	if (!gid || gid->is_group)
		return NULL;
	/* A netdev that has moved keeps its old GIDs until ib_core catches up. */
	*net = dev_net(gid->ndev);
	if ((*net)->net_cookie != path->local.net_cookie)
		return NULL;

	dst = cache ? route_cache_get(cache) : NULL;
	if (likely(dst))
		return dst;

	dst = rove_path_is_ipv4(path) ? route_lookup_ipv4(*net, gid->ndev, path, source_port) :
					route_lookup_ipv6(*net, path, source_port, &cookie);
	if (dst && cache) {
		spin_lock(&caches_lock);
		cache->cookie = cookie;
		route_cache_set(cache, dst, *net);
		spin_unlock(&caches_lock);
	}
	return dst;
}

void rove_route_reset(struct rove_route *cache)
{
	spin_lock_bh(&caches_lock);
	route_cache_set(cache, NULL, NULL);
	spin_unlock_bh(&caches_lock);
}

/* The namespace's netdevs left a grace period ago, so no lookup can find it. */
void rove_route_flush_namespace(const struct net *net)
{
	struct rove_route *cache;
	struct hlist_node *next;

	spin_lock_bh(&caches_lock);
	hlist_for_each_entry_safe(cache, next, &caches, link)
		if (cache->net == net)
			route_cache_set(cache, NULL, NULL);
	spin_unlock_bh(&caches_lock);
}
