// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Each CPU remembers which flows the stack has lately routed to this host. A
 * flow is all that a routing rule or the reverse-path filter can see. A change
 * of routes or rules takes effect at once, and any other within a jiffy.
 *
 * TCP gets this from early demux, which UDP does only for a connected socket.
 *
 * A reference to an IPv4 route keeps neither its netdev nor its namespace from
 * going away, so an old entry does no harm.
 */
#include <linux/hash.h>
#include <linux/udp.h>
#include <net/inet_ecn.h>
#include <net/route.h>

#include "compat/local_lock.h"
#include "net/routing.h"

#define SLOT_BITS	4

struct flow {
	u64 net_cookie;
	__be32 saddr;
	__be32 daddr;
	int ifindex;
	u32 mark;
	__be16 source_port;
	u8 dscp;
};

struct slot {
	struct flow flow;
	unsigned long jiffy;
	struct dst_entry *dst;
};

struct cache {
	local_lock_t lock;	/* PREEMPT_RT preempts with BHs off */
	struct slot slots[1 << SLOT_BITS];
};

static DEFINE_PER_CPU(struct cache, cache) = { .lock = INIT_LOCAL_LOCK(lock) };

static __always_inline struct flow flow_of(const struct sk_buff *skb, const struct net *net)
{
	return (struct flow){
		.net_cookie = net->net_cookie,
		.saddr = ip_hdr(skb)->saddr,
		.daddr = ip_hdr(skb)->daddr,
		.ifindex = skb->dev->ifindex,
		.mark = skb->mark,
		.source_port = udp_hdr(skb)->source,
		.dscp = ip_hdr(skb)->tos & ~INET_ECN_MASK,
	};
}

static __always_inline struct slot *slot_of(const struct sk_buff *skb)
{
	u32 key = (__force u32)ip_hdr(skb)->saddr + (__force u32)udp_hdr(skb)->source;

	return this_cpu_ptr(&cache.slots[hash_32(key, SLOT_BITS)]);
}

static __always_inline bool slot_is_fresh(const struct slot *slot)
{
	return !(jiffies - READ_ONCE(slot->jiffy));
}

static __always_inline bool slot_matches(const struct slot *slot, const struct flow *flow)
{
	const struct flow *known = &slot->flow;

	return slot_is_fresh(slot) && known->source_port == flow->source_port &&
	       known->saddr == flow->saddr && known->daddr == flow->daddr &&
	       known->net_cookie == flow->net_cookie && known->ifindex == flow->ifindex &&
	       known->mark == flow->mark && known->dscp == flow->dscp;
}

/* Call just before the stack routes @skb. With a route attached, it skips the look-up. */
void rove_route_input_apply(struct sk_buff *skb, const struct net *net)
{
	const struct flow flow = flow_of(skb, net);
	const struct slot *slot = slot_of(skb);

	local_lock_nested_bh(&cache.lock);
	if (slot_matches(slot, &flow) && !skb_dst(skb) && dst_check(slot->dst, 0))
		skb_dst_set_noref(skb, slot->dst);
	local_unlock_nested_bh(&cache.lock);
}

static __always_inline bool slot_set_route(struct slot *slot, struct rtable *route)
{
	if (slot->dst == &route->dst)
		return true;
	if (route->rt_type != RTN_LOCAL || !rt_is_input_route(route) || !dst_hold_safe(&route->dst))
		return false;
	dst_release(slot->dst);
	slot->dst = &route->dst;
	return true;
}

/* Call once the stack has routed @skb to this host. */
void rove_route_input_learn(struct sk_buff *skb, const struct net *net)
{
	struct slot *slot = slot_of(skb);
	struct rtable *route = skb_rtable(skb);

	/* The first flow in each jiffy has the slot. */
	if (likely(slot_is_fresh(slot)))
		return;
	local_lock_nested_bh(&cache.lock);
	if (likely(route) && slot_set_route(slot, route)) {
		slot->flow = flow_of(skb, net);
		WRITE_ONCE(slot->jiffy, jiffies);
	}
	local_unlock_nested_bh(&cache.lock);
}

/* Call once no packet can come. */
void rove_route_input_exit(void)
{
	int cpu, i;

	for_each_possible_cpu(cpu)
		for (i = 0; i < 1 << SLOT_BITS; i++)
			dst_release(per_cpu(cache, cpu).slots[i].dst);
}
