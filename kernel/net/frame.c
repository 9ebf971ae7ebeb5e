// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Builds the IP and UDP headers of outgoing skbs and hands them to the IP layer, and finds the GID
 * that a received skb is for. frame.h shows the layout.
 */
#include <linux/if_vlan.h>
#include <net/ip.h>
#include <net/ip6_checksum.h>
#include <net/ipv6.h>
#include <net/route.h>
#include <net/udp.h>

#include "net/frame.h"
#include "net/ipsec.h"
#include "net/loopback.h"

/* Keeps the skb's head within a page. A device that needs more makes room for itself. */
#define HEADROOM_MAX	1024

/*
 * A QP cannot make its packets smaller. If they were held to the MTU that a route
 * has learnt from ICMP, a moment's fault on the path, or one forged message, would
 * stop them for ten minutes. So only the netdev's MTU counts, and the IP layer is
 * told so by a socket with PMTUDISC_PROBE. IPv6 asks the socket that owns the skb.
 * IPv4 asks the one that it is passed, which is this; a QP's own would also bring
 * its cgroup's egress filter along.
 */
static struct socket *ipv4_probe_sock;

int rove_frame_init(void)
{
	int err = sock_create_kern(&init_net, AF_INET, SOCK_DGRAM, IPPROTO_UDP, &ipv4_probe_sock);

	if (!err)
		ip_sock_set_mtu_discover(ipv4_probe_sock->sk, IP_PMTUDISC_PROBE);
	return err;
}

void rove_frame_exit(void)
{
	sock_release(ipv4_probe_sock);
}

/*
 * Makes an unbound socket to own a QP's skbs, all but its ACKs and CNPs. It lives
 * until the last of them is freed, which may be after its QP, its namespace and this
 * module have gone. So it is of the first namespace, and has no callback of rove's.
 * Return: a socket to sock_release(), or an ERR_PTR().
 */
struct sock *rove_frame_sock_create(void)
{
	int family = ipv6_mod_enabled() ? AF_INET6 : AF_INET;
	struct socket *sock;
	int err;

	err = sock_create_kern(&init_net, family, SOCK_DGRAM, IPPROTO_UDP, &sock);
	if (err)
		return ERR_PTR(err);

	sock_set_flag(sock->sk, SOCK_USE_WRITE_QUEUE);
	if (family == AF_INET6)
		inet6_sk(sock->sk)->pmtudisc = IPV6_PMTUDISC_PROBE;
	return sock->sk;
}

/*
 * @flow must be all zeros. XPS picks a transmit queue by the sending CPU. But a QP moves between
 * CPUs, and its packets in two queues would overtake each other; also, one thread may drive every
 * QP. So each flow keeps to the queue of one CPU, whose number is its CQ's @comp_vector. Programs
 * that do not care ask for vector 0, so those flows are dealt to the CPUs in turn.
 */
void rove_flow_init(struct rove_flow *flow, struct sock *sk, const struct rove_owner *owner,
		    u32 comp_vector, bool is_reply)
{
	u32 turn = comp_vector ?: atomic_inc_return(&owner->port->flows[is_reply]);

	flow->sk = sk;
	flow->owner = owner;
	flow->cpu = cpumask_local_spread(turn % num_online_cpus(), NUMA_NO_NODE);
}

static void flow_use_port(struct rove_flow *flow, u16 source_port)
{
	u32 addresses = ipv6_addr_hash(&flow->path.remote) + ipv6_addr_hash(&flow->path.local.ip);

	flow->source_port = source_port;
	flow->hash = jhash_2words(addresses, source_port, 0) ?: 1;
}

/* Call when flow->path has been set. */
void rove_flow_set_port(struct rove_flow *flow, u32 local_qpn, u32 remote_qpn)
{
	flow_use_port(flow, rdma_get_udp_sport(flow->path.flow_label, local_qpn, remote_qpn));
}

/* Routers hash the UDP port or the flow label, so new ones may lead over other links. */
void rove_flow_repath(struct rove_flow *flow)
{
	flow->path.flow_label = get_random_u32() % IB_GRH_FLOWLABEL_MASK + 1;
	flow_use_port(flow, rdma_flow_label_to_udp_sport(flow->path.flow_label));
	rove_route_reset(&flow->route);
}

/* The IP layer fills in the length and, for IPv4, the checksum. */
static void frame_put_ip_header(struct sk_buff *skb, const struct rove_flow *flow, u8 traffic_class)
{
	const struct rove_path *path = &flow->path;

	skb_reset_network_header(skb);
	if (rove_path_is_ipv4(path)) {
		*(struct iphdr *)__skb_put(skb, sizeof(struct iphdr)) = (struct iphdr){
			.version = 4,
			.ihl = sizeof(struct iphdr) / 4,
			.tos = traffic_class,
			.id = htons(flow->ip_id),
			.frag_off = htons(IP_DF),
			.ttl = path->hop_limit,
			.protocol = IPPROTO_UDP,
			.saddr = path->local.ip.s6_addr32[3],
			.daddr = path->remote.s6_addr32[3],
		};
	} else {
		struct ipv6hdr *ip = __skb_put(skb, sizeof(*ip));

		ip6_flow_hdr(ip, traffic_class, htonl(path->flow_label));
		ip->nexthdr = IPPROTO_UDP;
		ip->hop_limit = path->hop_limit;
		ip->saddr = path->local.ip;
		ip->daddr = path->remote;
	}
}

static void frame_put_udp_header(struct sk_buff *skb, const struct rove_flow *flow)
{
	skb_set_transport_header(skb, skb->len);
	*(struct udphdr *)__skb_put(skb, sizeof(struct udphdr)) = (struct udphdr){
		.source = htons(flow->source_port),
		.dest = htons(ROVE_UDP_PORT),
	};
}

static void frame_pick_tx_queue(struct sk_buff *skb, const struct rove_flow *flow)
{
	__skb_set_sw_hash(skb, flow->hash, true);
#ifdef CONFIG_XPS
	skb->sender_cpu = flow->cpu + 1;
#endif
}

/* A VLAN maps skb->priority to the PCP. To get a certain PCP, find a priority that maps to it. */
static u32 frame_priority(struct rove_class class, struct net_device *ndev)
{
	u32 i, priority;

	if (likely(!class.priority_is_pcp) || !is_vlan_dev(ndev))
		return class.priority;
	for (i = 0; i <= TC_PRIO_MAX; i++) {
		priority = (class.priority + i) % (TC_PRIO_MAX + 1);
		if (vlan_dev_get_egress_qos_mask(ndev, priority) >> VLAN_PRIO_SHIFT ==
		    class.priority)
			return priority;
	}
	return class.priority;
}

/* This does not call alloc_skb(), whose head comes from kmalloc(), which most kernels zero. */
static struct sk_buff *frame_alloc_skb(u32 len)
{
	u32 size = SKB_DATA_ALIGN(len) + SKB_DATA_ALIGN(sizeof(struct skb_shared_info));
	void *head = napi_alloc_frag(size);
	struct sk_buff *skb = head ? napi_build_skb(head, size) : NULL;

	if (head && !skb)
		skb_free_frag(head);
	return skb;
}

/*
 * rove drops a packet that is too long itself. The IP layer would refuse it with an ICMP message to
 * this host, which may arrive after the MTU has been raised again, and would then lower the MTU for
 * all traffic to the peer.
 */
static bool frame_exceeds_mtu(const struct rove_path *path, u32 segment_len,
			      const struct dst_entry *dst, const struct net_device *ndev)
{
	u32 ip_len = rove_path_is_ipv4(path) ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);
	u32 mtu = rove_ipsec_route_mtu(dst, READ_ONCE(ndev->mtu));

	return ip_len + sizeof(struct udphdr) + segment_len > mtu;
}

/*
 * If the route leads to lo and lo is down, sets skb->dev to the GID's netdev. That tells
 * rove_frame_xmit() to use rove_loopback_xmit().
 */
static void frame_set_netdev(struct sk_buff *skb, const struct rove_path *path, struct net *net)
{
	unsigned int flags = READ_ONCE(READ_ONCE(skb_dst(skb)->dev)->flags);

	skb->dev = unlikely((flags & (IFF_LOOPBACK | IFF_UP)) == IFF_LOOPBACK) ?
		   dev_get_by_index_rcu(net, path->local.ifindex) : NULL;
}

/*
 * Routes an skb again that has been held back without its route. Return: false if there is no route
 * now.
 */
bool rove_frame_reroute(struct sk_buff *skb, const struct rove_path *path, struct net **net)
{
	if (rove_frame_is_v1(skb)) {
		skb->dev = rove_v1_netdev(path);
		*net = NULL;
		return skb->dev;
	}
	skb_dst_set(skb, rove_route_get(NULL, path, ntohs(udp_hdr(skb)->source), net));
	if (skb_dst(skb))
		frame_set_netdev(skb, path, *net);
	return skb_dst(skb);
}

static struct sk_buff *frame_no_route(const struct rove_flow *flow)
{
	rove_why(flow->owner, ROVE_ERR_NO_ROUTE,
		 "there is no route from %pI6c to %pI6c, or that GID has gone",
		 &flow->path.local.ip, &flow->path.remote);
	return NULL;
}

static struct sk_buff *frame_too_long(const struct rove_flow *flow, u32 segment_len,
				      const struct net_device *ndev, bool has_ipsec)
{
	rove_why(flow->owner, ROVE_ERR_NETDEV_MTU,
		 "a packet of %u bytes, and the headers %s, exceed the MTU of %s, %u", segment_len,
		 has_ipsec ? "of UDP, IP and IPsec" : "before it", ndev->name,
		 READ_ONCE(ndev->mtu));
	return NULL;
}

static noinline struct sk_buff *frame_alloc_v1(struct rove_flow *flow, struct rove_class class,
					       u32 segment_len, u32 linear_len)
{
	struct net_device *ndev = rove_v1_netdev(&flow->path);
	struct sk_buff *skb;
	u32 headroom;

	if (!ndev)
		return frame_no_route(flow);
	if (ROVE_V1_HEADER_LEN + segment_len > READ_ONCE(ndev->mtu))
		return frame_too_long(flow, segment_len, ndev, false);
	headroom = min_t(u32, LL_RESERVED_SPACE(ndev) + VLAN_HLEN, HEADROOM_MAX);
	skb = frame_alloc_skb(headroom + ROVE_V1_HEADER_LEN + linear_len);
	if (!skb)
		return NULL;
	skb_reserve(skb, headroom);
	frame_pick_tx_queue(skb, flow);
	rove_v1_put_grh(skb, &flow->path, class.traffic_class);
	rove_v1_address(skb, &flow->path, ndev);
	return skb;
}

/**
 * rove_frame_alloc() - begin a routed skb that has the headers before the BTH
 * @flow: its addresses
 * @class: its traffic class and priority
 * @segment_len: the length of its longest packet, from BTH to ICRC
 * @linear_len: how much room to leave in its head
 * @net: receives its namespace, which is good until the caller's RCU section ends
 *
 * Return: NULL if there is no route or no memory, or the MTU is too small.
 */
struct sk_buff *rove_frame_alloc(struct rove_flow *flow, struct rove_class class, u32 segment_len,
				 u32 linear_len, struct net **net)
{
	struct sk_buff *skb = NULL;
	struct net_device *ndev;
	struct dst_entry *dst;
	u32 headroom;

	if (unlikely(flow->path.local.is_v1))
		return frame_alloc_v1(flow, class, segment_len, linear_len);
	dst = rove_route_get(flow->connected ? &flow->route : NULL, &flow->path, flow->source_port,
			     net);
	if (unlikely(!dst))
		return frame_no_route(flow);

	ndev = READ_ONCE(dst->dev);
	headroom = min_t(u32, LL_RESERVED_SPACE(ndev) + dst->header_len, HEADROOM_MAX);
	if (likely(!frame_exceeds_mtu(&flow->path, segment_len, dst, ndev)))
		skb = frame_alloc_skb(headroom + sizeof(struct ipv6hdr) + sizeof(struct udphdr) +
				      linear_len);
	else
		frame_too_long(flow, segment_len, ndev, dst_xfrm(dst));
	if (unlikely(!skb)) {
		dst_release(flow->connected ? NULL : dst);
		return NULL;
	}
	skb_reserve(skb, headroom);
	if (flow->connected)
		skb_dst_set_noref(skb, dst);
	else
		skb_dst_set(skb, dst);
	frame_set_netdev(skb, &flow->path, *net);
	skb->priority = frame_priority(class, ndev);
	frame_pick_tx_queue(skb, flow);
	frame_put_ip_header(skb, flow, class.traffic_class);
	frame_put_udp_header(skb, flow);
	return skb;
}

/* Gives @skb references to the @len bytes at @offset in @train's fragments. */
static void frame_share_frags(struct sk_buff *skb, const struct sk_buff *train, u32 offset, u32 len)
{
	const skb_frag_t *frag = skb_shinfo(train)->frags;
	u32 piece, count = 0;

	while (offset >= skb_frag_size(frag))
		offset -= skb_frag_size(frag++);
	skb_len_add(skb, len);
	for (; len; len -= piece, offset = 0, frag++) {
		piece = min(len, skb_frag_size(frag) - offset);
		get_page(skb_frag_page(frag));
		skb_fill_page_desc(skb, count++, skb_frag_page(frag), skb_frag_off(frag) + offset,
				   piece);
	}
}

/**
 * rove_frame_cut() - make a frame of one packet of a train
 * @train: has not been finished
 * @index: the number of packets before that one
 * @offset: the number of their bytes
 * @len: its length, from BTH to ICRC
 *
 * The stack's segmentation would give the frame a UDP checksum, and costs twice as much.
 *
 * Return: an skb that is to be finished, or NULL.
 */
struct sk_buff *rove_frame_cut(const struct sk_buff *train, u32 index, u32 offset, u32 len)
{
	u32 linear_len = len <= ROVE_FRAME_LINEAR_MAX ? len : 0;
	u32 headers_len = rove_frame_bth_offset(train);
	struct sk_buff *skb = frame_alloc_skb(skb_headroom(train) + headers_len + linear_len);

	if (unlikely(!skb))
		return NULL;
	skb_reserve(skb, skb_headroom(train));
	skb_reset_network_header(skb);
	skb_set_transport_header(skb, skb_transport_offset(train));
	__skb_put_data(skb, train->data, headers_len);
	if (rove_frame_is_ipv4(skb))
		be16_add_cpu(&ip_hdr(skb)->id, index);
	if (linear_len)
		skb_copy_bits(train, headers_len + offset, __skb_put(skb, len), len);
	else
		frame_share_frags(skb, train, offset, len);

	skb_dst_copy(skb, train);
	skb_copy_hash(skb, train);
	skb->dev = train->dev;
	skb->priority = train->priority;
#ifdef CONFIG_XPS
	skb->sender_cpu = train->sender_cpu;
#endif
	return skb;
}

static void frame_offload_checksum(struct sk_buff *skb, u32 udp_len)
{
	const struct ipv6hdr *ipv6 = ipv6_hdr(skb);
	struct udphdr *udp = udp_hdr(skb);

	if (rove_frame_is_ipv4(skb))
		udp->check = ~udp_v4_check(udp_len, ip_hdr(skb)->saddr, ip_hdr(skb)->daddr, 0);
	else
		udp->check = ~udp_v6_check(udp_len, &ipv6->saddr, &ipv6->daddr, 0);
	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = skb_transport_header(skb) - skb->head;
	skb->csum_offset = offsetof(struct udphdr, check);
}

/*
 * Call once @skb has all its packets. An skb of one packet gets a UDP checksum only if @checksum is
 * set.
 */
void rove_frame_finish(struct sk_buff *skb, u32 packets, u32 segment_len, bool checksum)
{
	u32 udp_len = skb->len - skb_transport_offset(skb);

	if (unlikely(rove_frame_is_v1(skb))) {
		ipv6_hdr(skb)->payload_len = htons(skb->len - ROVE_V1_HEADER_LEN);
		return;
	}
	udp_hdr(skb)->len = htons(udp_len);
	if (packets > 1) {
		skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
		skb_shinfo(skb)->gso_size = segment_len;
		skb_shinfo(skb)->gso_segs = packets;
	}
	/* The kernel's UDP segmentation needs a checksum. */
	if (packets > 1 || checksum)
		frame_offload_checksum(skb, udp_len);
}

/* Consumes @skb. Return: as dev_queue_xmit(). */
int rove_frame_xmit(struct net *net, struct sk_buff *skb)
{
	if (unlikely(skb->dev))
		return rove_frame_is_v1(skb) ? rove_v1_xmit(skb) : rove_loopback_xmit(net, skb);
	if (IS_ENABLED(CONFIG_IPV6) && !rove_frame_is_ipv4(skb))
		return ip6_local_out(net, NULL, skb);
	return ip_local_out(net, ipv4_probe_sock->sk, skb);
}

/* Call under RCU. Return: the netdev that @skb came in by. skb->dev may be that one's VRF. */
struct net_device *rove_frame_netdev(const struct sk_buff *skb)
{
	int ifindex = rove_frame_is_ipv4(skb) ? inet_sdif(skb) : inet6_sdif(skb);

	return dev_get_by_index_rcu(dev_net(skb->dev), ifindex) ?: skb->dev;
}

/* Call under RCU. Return: the local GID that @skb is addressed to, or NULL. */
const struct rove_gid *rove_frame_find_gid(const struct sk_buff *skb, struct net *net,
					   struct in6_addr *remote)
{
	struct rove_address local = { .net_cookie = net->net_cookie };

	/* After loopback, the input interface is the one that has the address, and not lo. */
	if (rove_frame_is_ipv4(skb)) {
		ipv6_addr_set_v4mapped(ip_hdr(skb)->daddr, &local.ip);
		ipv6_addr_set_v4mapped(ip_hdr(skb)->saddr, remote);
		local.ifindex = inet_iif(skb);
	} else {
		local.ip = ipv6_hdr(skb)->daddr;
		*remote = ipv6_hdr(skb)->saddr;
		local.ifindex = IP6CB(skb)->iif;
		/* A multicast group takes both RoCEv1 and RoCEv2. */
		local.is_v1 = rove_frame_is_v1(skb) && !ipv6_addr_is_multicast(&local.ip);
		/* IPv6 must not pose as IPv4, for which the firewall has other rules. */
		if (!local.is_v1 && (ipv6_addr_v4mapped(&local.ip) ||
				     (ipv6_addr_v4mapped(remote) && !rove_frame_is_v1(skb))))
			return NULL;
	}
	return rove_gid_find(&local, NULL) ?: rove_gid_find_near(&local, rove_frame_netdev(skb));
}

/* Rebuilds the IP header that one packet of @skb had on the wire, as a UD receive gives it. */
void rove_frame_grh(const struct sk_buff *skb, u32 wire_len, u16 ip_id, union rdma_network_hdr *grh)
{
	u32 udp_len = sizeof(struct udphdr) + wire_len;

	if (rove_frame_is_ipv4(skb)) {
		struct iphdr *ip = &grh->roce4grh;

		memset(grh->reserved, 0, sizeof(grh->reserved));
		*ip = *ip_hdr(skb);
		ip->tot_len = htons(sizeof(*ip) + udp_len);
		ip->id = htons(ip_id);
		ip_send_check(ip);
	} else {
		memcpy(&grh->ibgrh, ipv6_hdr(skb), sizeof(grh->ibgrh));
		grh->ibgrh.paylen = htons(rove_frame_is_v1(skb) ? wire_len : udp_len);
	}
}
