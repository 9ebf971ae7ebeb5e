/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Framing: what surrounds the InfiniBand transport packet on the wire. For RoCEv2
 * that is IPv4 or IPv6, and UDP:
 *
 *	| Ethernet | IP | UDP | BTH ... payload | ICRC |
 *	             \_______/ \______________________/
 *	              frame.c     train.c and rx.c
 *
 * train.c and rx.c handle the packets, and leave these headers to this file,
 * which leaves RoCEv1's to v1.c.
 */
#ifndef ROVE_NET_FRAME_H
#define ROVE_NET_FRAME_H

#include <net/busy_poll.h>
#include <net/dsfield.h>
#include <net/sock.h>

#include "net/gid.h"
#include "net/routing.h"
#include "net/v1.h"
#include "proto/icrc.h"

/* A packet up to this size goes in the head of its skb, and needs no page. */
#define ROVE_FRAME_LINEAR_MAX	256

/* What one stream of packets keeps from train to train. Its owner serializes its use. */
struct rove_flow {
	struct rove_path path;
	u16 source_port;
	u16 ip_id;		/* the IP ID of the next packet */
	u32 hash;		/* of the addresses and the port */
	bool connected;		/* the path does not change, so its route is cached */
	bool never_lends;	/* a direct train copies its payload */
	int cpu;		/* the flow uses this CPU's transmit queue */
	unsigned long looped_at;	/* in jiffies, when it last sent through lo; or 0 */
	const struct rove_owner *owner;
	/* Is charged for the flow's skbs while they are in this host's queues. */
	struct sock *sk;
	struct rove_route route;
};

int rove_frame_init(void);
void rove_frame_exit(void);
struct sock *rove_frame_sock_create(void);

/* Sending. */
void rove_flow_init(struct rove_flow *flow, struct sock *sk, const struct rove_owner *owner,
		    u32 comp_vector, bool is_reply);
void rove_flow_set_port(struct rove_flow *flow, u32 local_qpn, u32 remote_qpn);
void rove_flow_repath(struct rove_flow *flow);
struct sk_buff *rove_frame_alloc(struct rove_flow *flow, struct rove_class class, u32 segment_len,
				 u32 linear_len, struct net **net);
bool rove_frame_reroute(struct sk_buff *skb, const struct rove_path *path, struct net **net);
struct sk_buff *rove_frame_cut(const struct sk_buff *train, u32 index, u32 offset, u32 len);
void rove_frame_finish(struct sk_buff *skb, u32 packets, u32 segment_len, bool checksum);
int rove_frame_xmit(struct net *net, struct sk_buff *skb);

/* Receiving. */
struct net_device *rove_frame_netdev(const struct sk_buff *skb);
const struct rove_gid *rove_frame_find_gid(const struct sk_buff *skb, struct net *net,
					   struct in6_addr *remote);
void rove_frame_grh(const struct sk_buff *skb, u32 wire_len, u16 ip_id,
		    union rdma_network_hdr *grh);

/* Routing rules may go by the DSCP, which a setting can change under a live QP. */
static inline void rove_flow_set_class(struct rove_flow *flow, u8 traffic_class)
{
	if (likely(flow->path.traffic_class == traffic_class))
		return;
	flow->path.traffic_class = traffic_class;
	if (flow->connected)
		rove_route_reset(&flow->route);
}

/* For an skb that is being sent. */
static inline bool rove_frame_is_for_lo(const struct sk_buff *skb)
{
	const struct dst_entry *dst = skb_dst(skb);

	return dst && (READ_ONCE(dst->dev)->flags & IFF_LOOPBACK);
}

/* Return: the NIC's queue that has received @skb, or 0. Lower IDs stand for the sender's CPU. */
static inline u32 rove_frame_napi_id(const struct sk_buff *skb)
{
	return skb_napi_id(skb) >= MIN_NAPI_ID ? skb_napi_id(skb) : 0;
}

static inline bool rove_frame_is_ipv4(const struct sk_buff *skb)
{
	return ip_hdr(skb)->version == 4;
}

/* RoCE allows neither IP options nor extension headers. */
static inline bool rove_frame_is_plain(const struct sk_buff *skb)
{
	if (rove_frame_is_ipv4(skb))
		return ip_hdr(skb)->protocol == IPPROTO_UDP &&
		       skb_network_header_len(skb) == sizeof(struct iphdr);
	if (rove_frame_is_v1(skb))
		return ipv6_hdr(skb)->nexthdr == ROVE_GRH_NEXT_BTH;
	return ipv6_hdr(skb)->nexthdr == IPPROTO_UDP &&
	       skb_network_header_len(skb) == sizeof(struct ipv6hdr);
}

static inline void rove_frame_source(const struct sk_buff *skb, struct in6_addr *source)
{
	if (rove_frame_is_ipv4(skb))
		ipv6_addr_set_v4mapped(ip_hdr(skb)->saddr, source);
	else
		*source = ipv6_hdr(skb)->saddr;
}

/* Where the first BTH is, from skb->data. */
static inline u32 rove_frame_bth_offset(const struct sk_buff *skb)
{
	return skb_transport_offset(skb) + sizeof(struct udphdr);
}

static inline u16 rove_frame_ip_id(const struct sk_buff *skb)
{
	return ntohs(ip_hdr(skb)->id);
}

static inline u8 rove_frame_traffic_class(const struct sk_buff *skb)
{
	if (rove_frame_is_ipv4(skb))
		return ip_hdr(skb)->tos;
	return ipv6_get_dsfield(ipv6_hdr(skb)) & ~(rove_frame_is_v1(skb) ? INET_ECN_MASK : 0);
}

/* Takes a copy of the headers that the ICRC covers. */
static inline void rove_frame_init_icrc(const struct sk_buff *skb,
					struct rove_icrc_headers *headers)
{
	rove_icrc_init(headers, skb_network_header(skb), rove_frame_is_ipv4(skb));
}

#endif /* ROVE_NET_FRAME_H */
