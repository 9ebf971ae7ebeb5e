/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Routes. A packet always leaves by the netdev of its source GID. */
#ifndef ROVE_NET_ROUTING_H
#define ROVE_NET_ROUTING_H

#include <net/dst.h>

#include "object/path.h"

#define ROVE_UDP_PORT	ROCE_V2_UDP_DPORT

/* A connected QP's cached route; all zeros is none. Its owner serializes look-ups and resets. */
struct rove_route {
	u32 cookie;
	/* Written under the lock of the list of all caches. */
	struct dst_entry __rcu *dst;
	const struct net *net;
	struct hlist_node link;
};

struct dst_entry *rove_route_get(struct rove_route *cache, const struct rove_path *path,
				 u16 source_port, struct net **net);
void rove_route_reset(struct rove_route *cache);
void rove_route_flush_namespace(const struct net *net);

/* routing_input.c: a cache of IPv4 input routes. Call the first two with BHs off. */
void rove_route_input_apply(struct sk_buff *skb, const struct net *net);
void rove_route_input_learn(struct sk_buff *skb, const struct net *net);
void rove_route_input_exit(void);

#endif /* ROVE_NET_ROUTING_H */
