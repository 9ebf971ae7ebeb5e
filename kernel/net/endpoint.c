// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * How packets reach rove. UDP would segment a train before giving it to a tunnel
 * socket, and an ordinary socket has one queue for all CPUs. So a netfilter hook,
 * which comes after the firewall's, takes trains whole. It takes single packets
 * too, which saves the socket look-up, and works in every VRF. The tunnel socket
 * holds the port, asks for GRO, and gets whatever the hook leaves to UDP.
 * RoCEv1 frames come by their EtherType, in every namespace.
 */
#include <linux/netfilter.h>
#include <net/ip.h>
#include <net/xfrm.h>

#include "compat/udp_tunnel.h"
#include "net/endpoint.h"
#include "net/merge.h"
#include "net/rx.h"

struct rove_endpoint {
	struct list_head link;
	unsigned int users;
	struct net *net;	/* no reference; NULL once the namespace has gone */
	struct socket *ipv4;
	struct socket *ipv6;
};

static LIST_HEAD(endpoints);
static DEFINE_MUTEX(endpoints_lock);	/* guards the list and all of each endpoint */

static int rove_udp_encap_rcv(struct sock *sk, struct sk_buff *skb)
{
	rove_merge_rcv(skb, sock_net(sk));
	return 0;
}

static int rove_v1_rcv(struct sk_buff *skb, struct net_device *ndev, struct packet_type *type,
		       struct net_device *first_ndev)
{
	const struct rove_gid *gid;
	struct in6_addr remote;

	skb = skb_share_check(skb, GFP_ATOMIC);
	if (!skb)
		return NET_RX_DROP;
	if (skb->pkt_type == PACKET_OTHERHOST || !rove_v1_accept(skb)) {
		dev_core_stats_rx_dropped_inc(ndev);
		kfree_skb(skb);
		return NET_RX_DROP;
	}
	gid = rove_rx_admit(skb, dev_net(ndev), &remote);
	if (gid)
		rove_rx_deliver(skb, gid, &remote, false);
	return NET_RX_SUCCESS;
}

static struct packet_type v1_packet_type __read_mostly = {
	.type = cpu_to_be16(ETH_P_IBOE),
	.func = rove_v1_rcv,
};

#ifdef CONFIG_NETFILTER
static __always_inline bool skb_is_roce(struct sk_buff *skb)
{
	return rove_frame_is_plain(skb) &&
	       pskb_may_pull(skb, rove_frame_bth_offset(skb)) &&
	       udp_hdr(skb)->dest == htons(ROVE_UDP_PORT);
}

static unsigned int rove_nf_pre_routing(void *priv, struct sk_buff *skb,
					const struct nf_hook_state *state)
{
	if (!ip_is_fragment(ip_hdr(skb)) && skb_is_roce(skb))
		rove_route_input_apply(skb, state->net);
	return NF_ACCEPT;
}

/*
 * Return: whether @skb's UDP length and checksum are known to be right. Any other skb is left to
 * UDP, which splits trains, and counts what it drops.
 */
static bool skb_can_bypass_udp(struct sk_buff *skb, u8 family)
{
	const struct udphdr *udp = udp_hdr(skb);
	int offset = skb_transport_offset(skb);

	if (ntohs(udp->len) != skb->len - offset)
		return false;
	if (!skb_is_gso(skb))
		return !udp->check || skb_csum_unnecessary(skb) ||
		       !nf_checksum(skb, NF_INET_LOCAL_IN, offset, IPPROTO_UDP, family);
	return skb_csum_unnecessary(skb) &&
	       (skb_shinfo(skb)->gso_type & ~(SKB_GSO_DODGY | SKB_GSO_FRAGLIST)) == SKB_GSO_UDP_L4;
}

static nf_hookfn rove_nf_local_in;

/*
 * Hooks of equal priority run newest first, so rove's need not be the last. Connection
 * tracking has one at INT_MAX too. Return: false if one of them has taken @skb.
 */
static bool skb_passes_later_hooks(struct sk_buff *skb, const struct nf_hook_state *state)
{
	const struct netns_nf *nf = &state->net->nf;
	const struct nf_hook_entries *entries =
		state->pf == NFPROTO_IPV4 ? rcu_dereference(nf->hooks_ipv4[NF_INET_LOCAL_IN]) :
					    rcu_dereference(nf->hooks_ipv6[NF_INET_LOCAL_IN]);
	unsigned int count = entries ? entries->num_hook_entries : 0, next = count;
	struct nf_hook_state copy;

	while (next && READ_ONCE(entries->hooks[next - 1].hook) != rove_nf_local_in)
		next--;
	if (likely(next == count) || !next)
		return true;
	copy = *state;
	return nf_hook_slow(skb, &copy, entries, next) == 1;
}

static unsigned int rove_nf_local_in(void *priv, struct sk_buff *skb,
				     const struct nf_hook_state *state)
{
	if (!skb_is_roce(skb))
		return NF_ACCEPT;
	if (state->pf == NFPROTO_IPV4)
		rove_route_input_learn(skb, state->net);
	if (!skb_can_bypass_udp(skb, state->pf))
		return NF_ACCEPT;
	if (unlikely(!skb_passes_later_hooks(skb, state)))
		return NF_STOLEN;
	if (!xfrm_policy_check(NULL, XFRM_POLICY_IN, skb,
			       state->pf == NFPROTO_IPV4 ? AF_INET : AF_INET6))
		return NF_DROP;

	rove_merge_rcv(skb, state->net);
	return NF_STOLEN;
}

#define LAST_HOOK(function, family, number) \
	{ .hook = function, .pf = family, .hooknum = number, .priority = INT_MAX }

static const struct nf_hook_ops input_hooks[] = {
	LAST_HOOK(rove_nf_pre_routing, NFPROTO_IPV4, NF_INET_PRE_ROUTING),
	LAST_HOOK(rove_nf_local_in, NFPROTO_IPV4, NF_INET_LOCAL_IN),
	LAST_HOOK(rove_nf_local_in, NFPROTO_IPV6, NF_INET_LOCAL_IN),
};

static int hooks_add(struct net *net)
{
	return nf_register_net_hooks(net, input_hooks, ARRAY_SIZE(input_hooks));
}

static void hooks_remove(struct net *net)
{
	nf_unregister_net_hooks(net, input_hooks, ARRAY_SIZE(input_hooks));
}
#else
static int hooks_add(struct net *net)
{
	return 0;
}

static void hooks_remove(struct net *net)
{
}
#endif

static int endpoint_open_socket(struct net *net, u8 family, struct socket **result)
{
	/* Leaving use_udp6_rx_checksums clear lets in RoCE's zero checksums. */
	struct udp_port_cfg port = {
		.family = family,
		.local_udp_port = htons(ROVE_UDP_PORT),
		.ipv6_v6only = true,
	};
	struct udp_tunnel_sock_cfg tunnel = {
		.encap_type = 1,
		.encap_rcv = rove_udp_encap_rcv,
	};
	struct socket *sock = NULL;
	int on = 1;
	int err;

	err = udp_sock_create(net, &port, &sock);
	if (err || !sock)
		return err;

	setup_udp_tunnel_sock(net, sock->sk, &tunnel);
	*result = sock;
	return sock->ops->setsockopt(sock, SOL_UDP, UDP_GRO, KERNEL_SOCKPTR(&on), sizeof(on));
}

static void endpoint_close_sockets(struct rove_endpoint *endpoint)
{
	if (endpoint->ipv4)
		udp_tunnel_sock_release(endpoint->ipv4->sk);
	if (endpoint->ipv6)
		udp_tunnel_sock_release(endpoint->ipv6->sk);
}

static struct rove_endpoint *endpoint_open(struct net *net)
{
	struct rove_endpoint *endpoint = kzalloc(sizeof(*endpoint), GFP_KERNEL);
	int err;

	if (!endpoint)
		return ERR_PTR(-ENOMEM);

	err = endpoint_open_socket(net, AF_INET, &endpoint->ipv4);
	if (!err && ipv6_mod_enabled())
		err = endpoint_open_socket(net, AF_INET6, &endpoint->ipv6);
	if (!err)
		err = hooks_add(net);
	if (err) {
		endpoint_close_sockets(endpoint);
		kfree(endpoint);
		return ERR_PTR(err);
	}

	endpoint->net = net;
	list_add(&endpoint->link, &endpoints);
	return endpoint;
}

static void endpoint_close(struct rove_endpoint *endpoint)
{
	list_del(&endpoint->link);
	hooks_remove(endpoint->net);
	endpoint_close_sockets(endpoint);
	endpoint->net = NULL;
}

static struct rove_endpoint *endpoint_find(const struct net *net)
{
	struct rove_endpoint *endpoint;

	lockdep_assert_held(&endpoints_lock);

	list_for_each_entry(endpoint, &endpoints, link)
		if (endpoint->net == net)
			return endpoint;
	return NULL;
}

/* Return: the endpoint of @ndev's namespace, or -EADDRINUSE and the like. */
struct rove_endpoint *rove_endpoint_get(const struct net_device *ndev)
{
	struct rove_endpoint *endpoint;
	struct net *net;

	rcu_read_lock();
	net = maybe_get_net(dev_net(ndev));
	rcu_read_unlock();
	if (!net)
		return ERR_PTR(-ENODEV);

	mutex_lock(&endpoints_lock);
	endpoint = endpoint_find(net) ?: endpoint_open(net);
	if (!IS_ERR(endpoint))
		endpoint->users++;
	mutex_unlock(&endpoints_lock);
	put_net(net);
	return endpoint;
}

void rove_endpoint_put(struct rove_endpoint *endpoint)
{
	mutex_lock(&endpoints_lock);
	if (!--endpoint->users) {
		if (endpoint->net)
			endpoint_close(endpoint);
		kfree(endpoint);
	}
	mutex_unlock(&endpoints_lock);
}

/* GIDs are removed from a workqueue, so some may outlast their namespace. */
static void __net_exit namespace_exit(struct net *net)
{
	struct rove_endpoint *endpoint;

	rove_route_flush_namespace(net);
	mutex_lock(&endpoints_lock);
	endpoint = endpoint_find(net);
	if (endpoint)
		endpoint_close(endpoint);
	mutex_unlock(&endpoints_lock);
}

static struct pernet_operations namespace_ops = {
	.exit = namespace_exit,
};

int rove_endpoints_init(void)
{
	int err = rove_merge_init();

	if (err)
		return err;
	err = register_pernet_subsys(&namespace_ops);
	if (err) {
		rove_merge_exit();
		return err;
	}
	dev_add_pack(&v1_packet_type);
	return 0;
}

void rove_endpoints_exit(void)
{
	__dev_remove_pack(&v1_packet_type);
	unregister_pernet_subsys(&namespace_ops);
	/* Removing a hook does not wait for the packets that are in it. */
	synchronize_net();
	rove_merge_exit();
	rove_route_input_exit();
}
