// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Decides whether a train to the sender's own device may skip the network stack, and delivers it.
 * It may only while nothing in the stack would have looked at its packets.
 */
#include <linux/netfilter.h>
#include <net/sch_generic.h>

#include "net/direct.h"
#include "net/rx.h"

/*
 * Delivery may nest this deep: a request, and its response. QPs that are not connected in pairs
 * could otherwise recurse for ever.
 */
#define MAX_NESTING	2
/*
 * How long a flow keeps using lo after it last did. Its earlier packets may still be in a queue
 * there, and a direct train must not overtake them.
 */
#define DRAIN_TIME	(HZ / 10)
#define MOST_BORROWED	112U

static DEFINE_PER_CPU(unsigned int, nesting);

/*
 * Return: whether @ndev has a capture, a tc filter, an XDP or tcx program, or a firewall chain of
 * its own.
 */
static bool netdev_is_watched(struct net_device *ndev)
{
#ifdef CONFIG_NETFILTER_INGRESS
	if (rcu_access_pointer(ndev->nf_hooks_ingress))
		return true;
#endif
#ifdef CONFIG_NETFILTER_EGRESS
	if (rcu_access_pointer(ndev->nf_hooks_egress))
		return true;
#endif
#ifdef CONFIG_NET_XGRESS
	if (rcu_access_pointer(ndev->tcx_ingress) || rcu_access_pointer(ndev->tcx_egress))
		return true;
#endif
	return dev_nit_active(ndev) || dev_ingress_queue_rcu(ndev) ||
	       rcu_access_pointer(ndev->xdp_prog);
}

/*
 * Without a firewall, a namespace has only rove's own hooks on the way in. On the way out it
 * may have a security module's, which unlike a firewall's have no private data.
 */
static bool direct_meets_firewall(const struct net *net, bool is_ipv4)
{
#ifdef CONFIG_NETFILTER
	struct nf_hook_entries __rcu *const *hooks = is_ipv4 ? net->nf.hooks_ipv4 :
							       net->nf.hooks_ipv6;
	u32 number, i, count = 0;

	for (number = 0; number < NF_INET_NUMHOOKS; number++) {
		const struct nf_hook_entries *entries = rcu_dereference(hooks[number]);

		for (i = 0; entries && i < entries->num_hook_entries; i++)
			count += number < NF_INET_FORWARD ||
				 (number > NF_INET_FORWARD && entries->hooks[i].priv);
	}
	return count > (is_ipv4 ? 2 : 1);
#else
	return false;
#endif
}

/* Could a capture, a qdisc, the firewall, IPsec or an injected fault act on the packets? */
static bool direct_is_observed(const struct rove_gid *gid, const struct sk_buff *skb,
			       struct net *net)
{
	struct net_device *lo = net->loopback_dev;

	return rove_rules_in_use(&gid->port->rules) || dst_xfrm(skb_dst(skb)) ||
	       netdev_is_watched(skb->dev ?: lo) ||
	       rcu_dereference_bh(netdev_get_tx_queue(lo, 0)->qdisc)->enqueue ||
	       direct_meets_firewall(net, rove_frame_is_ipv4(skb));
}

/* For a new @skb that is routed to lo. Return: NULL if it is to go through the stack. */
struct rove_direct *rove_direct_create(struct rove_flow *flow, const struct sk_buff *skb,
				       struct net *net, u32 max_packets)
{
	u32 may_borrow = flow->never_lends ? 0 : min(3 * max_packets, MOST_BORROWED);
	/*
	 * Besides the pieces that it borrows, the train needs a piece for each page that it fills.
	 */
	u32 most_pieces = may_borrow + MAX_SKB_FRAGS + 3;
	struct rove_address remote = flow->path.local;
	struct rove_direct *direct = NULL;
	const struct rove_gid *gid;

	remote.ip = flow->path.remote;
	gid = rove_gid_find(&remote, NULL);
	if (gid && gid->port == flow->owner->port && this_cpu_read(nesting) < MAX_NESTING &&
	    (!flow->looped_at || jiffies - flow->looped_at > DRAIN_TIME) &&
	    !direct_is_observed(gid, skb, net))
		direct = napi_alloc_frag(struct_size(direct, pieces, most_pieces));
	if (!direct) {
		flow->looped_at = jiffies;
		return NULL;
	}
	direct->gid = gid;
	direct->count = 0;
	direct->may_borrow = may_borrow;
	return direct;
}

/*
 * Consumes @direct and @skb. Call with no lock held, and before rove_mem_done(), as the payload is
 * still in the sender's registered memory.
 */
void rove_direct_deliver(struct rove_direct *direct, struct sk_buff *skb, u32 len, u32 segment_len)
{
	this_cpu_inc(nesting);
	rove_rx_deliver_direct(skb, direct->gid, direct->pieces, len, segment_len);
	this_cpu_dec(nesting);
	rove_direct_free(direct);
	napi_consume_skb(skb, 1);
}
