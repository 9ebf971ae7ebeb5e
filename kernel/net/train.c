// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/if_vlan.h>
#include <net/ip.h>
#include <net/ip6_checksum.h>
#include <net/sock.h>
#include <net/udp.h>

#include "net/output.h"
#include "net/train.h"

/* A first packet up to this size goes in the skb's head and needs no page. */
#define LINEAR_MAX	256
/* Keeps the head within a page. A device that needs more makes room for itself. */
#define HEADROOM_MAX	1024

/* Call when flow->path has been set. */
void rove_flow_aim(struct rove_flow *flow, u32 local_qpn, u32 remote_qpn)
{
	flow->source_port = rdma_get_udp_sport(flow->path.flow_label, local_qpn, remote_qpn);
	flow->cpu = raw_smp_processor_id();
}

/* The IP layer fills in the length and, for IPv4, the checksum. */
static void put_ip_header(struct sk_buff *skb, const struct rove_flow *flow, u8 traffic_class)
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

static void steer(struct sk_buff *skb, const struct rove_flow *flow)
{
	u32 addresses = ipv6_addr_hash(&flow->path.remote) + ipv6_addr_hash(&flow->path.local.ip);

	__skb_set_sw_hash(skb, jhash_2words(addresses, flow->source_port, 0) ?: 1, true);
#ifdef CONFIG_XPS
	/* The engine moves between CPUs, and packets in two queues would overtake. */
	skb->sender_cpu = flow->cpu + 1;
#endif
}

/* A VLAN takes the PCP from the skb's priority, through a map that is the operator's. */
static u32 skb_priority(struct rove_class class, struct net_device *ndev)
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

/* The head comes from this CPU's page of fragments: most kernels would zero a kmalloc(). */
static struct sk_buff *new_skb(u32 len)
{
	u32 size = SKB_DATA_ALIGN(len) + SKB_DATA_ALIGN(sizeof(struct skb_shared_info));
	void *head = napi_alloc_frag(size);
	struct sk_buff *skb = head ? napi_build_skb(head, size) : NULL;

	if (head && !skb)
		skb_free_frag(head);
	return skb;
}

/*
 * The IP layer would refuse it with ICMP to this host. That may come in after
 * the MTU has been raised again, and lower it for all traffic to the peer.
 */
static bool exceeds_mtu(const struct rove_train *train, const struct net_device *ndev)
{
	u32 ip_len = rove_path_is_ipv4(&train->flow->path) ? sizeof(struct iphdr) :
							     sizeof(struct ipv6hdr);

	return ip_len + sizeof(struct udphdr) + train->segment_len > READ_ONCE(ndev->mtu);
}

static noinline void start_skb(struct rove_train *train)
{
	u32 linear = train->wire_len <= LINEAR_MAX ? train->wire_len : 0;
	struct rove_flow *flow = train->flow;
	struct sk_buff *skb = NULL;
	struct net_device *ndev;
	struct dst_entry *dst;
	u32 headroom;

	dst = rove_route_get(flow->connected ? &flow->route : NULL, &flow->path, flow->source_port,
			     &train->net);
	if (unlikely(!dst))
		return;

	ndev = READ_ONCE(dst->dev);
	headroom = min_t(u32, LL_RESERVED_SPACE(ndev) + dst->header_len, HEADROOM_MAX);
	if (likely(!exceeds_mtu(train, ndev)))
		skb = new_skb(headroom + sizeof(struct ipv6hdr) + sizeof(struct udphdr) + linear);
	if (unlikely(!skb)) {
		dst_release(dst);
		return;
	}
	skb_reserve(skb, headroom);
	skb_dst_set(skb, dst);
	skb->priority = skb_priority(train->class, ndev);
	steer(skb, flow);

	put_ip_header(skb, flow, train->class.traffic_class);
	skb_set_transport_header(skb, skb->len);
	*(struct udphdr *)__skb_put(skb, sizeof(struct udphdr)) = (struct udphdr){
		.source = htons(flow->source_port),
		.dest = htons(ROVE_UDP_PORT),
	};
	rove_icrc_init(&train->headers, skb->data, rove_path_is_ipv4(&flow->path));
	train->room = __skb_put(skb, linear);
	train->room_len = linear;
	train->skb = skb;
}

static bool lose(struct rove_train *train)
{
	kfree_skb_reason(train->skb, SKB_DROP_REASON_NOMEM);
	train->skb = NULL;
	train->room_len = 0;
	return false;
}

/* Gives the skb what has been written to the page, and gives up the rest of the room. */
static void commit(struct rove_train *train)
{
	struct page_frag *page = train->page;
	struct sk_buff *skb = train->skb;
	u32 len;

	if (!page)
		return;
	len = page->size - page->offset - train->room_len;
	get_page(page->page);
	skb_fill_page_desc(skb, skb_shinfo(skb)->nr_frags, page->page, page->offset, len);
	skb_len_add(skb, len);
	page->offset += len;
	train->page = NULL;
	train->room_len = 0;
}

/* Takes all that is left of a page, for bytes that follow at once. Return: false if lost. */
static bool extend(struct rove_train *train)
{
	struct page_frag *page;

	if (unlikely(!train->skb))
		return false;
	commit(train);
	page = skb_shinfo(train->skb)->nr_frags < MAX_SKB_FRAGS ? rove_pages_next() : NULL;
	if (unlikely(!page))
		return lose(train);

	train->page = page;
	train->room = page_address(page->page) + page->offset;
	train->room_len = page->size - page->offset;
	return true;
}

static void *take_room(struct rove_train *train, u32 len)
{
	train->room += len;
	train->room_len -= len;
	return train->room - len;
}

static noinline void put_pieces(struct rove_train *train, const void *data, u32 len, bool with_crc)
{
	u32 piece;

	for (; len && (train->room_len || extend(train)); data += piece, len -= piece) {
		piece = min(len, train->room_len);
		if (with_crc)
			rove_crc32_copy(&train->crc, take_room(train, piece), data, piece);
		else
			memcpy(take_room(train, piece), data, piece);
	}
}

/* For the parts that the ICRC does not cover as they are. */
static __always_inline void put_bytes(struct rove_train *train, const void *data, u32 len)
{
	if (likely(len <= train->room_len))
		memcpy(take_room(train, len), data, len);
	else
		put_pieces(train, data, len, false);
}

/* Begins a packet for which rove_train_fits(). */
void rove_train_add(struct rove_train *train, const struct rove_packet *pkt)
{
	u32 header_len = pkt->header_len;

	train->pad_len = rove_pad_len(pkt->payload_len);
	train->wire_len = rove_packet_wire_len(pkt);
	if (!train->packets) {
		train->segment_len = train->wire_len;
		train->first_psn = pkt->psn;
		start_skb(train);
	} else if (train->packets == 1) {
		train->second_psn = pkt->psn;
	}
	if (unlikely(!train->room_len) && !extend(train))
		return;

	rove_packet_write(pkt, train->headers.transport);
	/* A copy of fixed length is a few moves. The payload overwrites the excess. */
	if (likely(train->room_len >= sizeof(train->headers.transport)))
		memcpy(take_room(train, header_len), train->headers.transport,
		       sizeof(train->headers.transport));
	else
		put_pieces(train, train->headers.transport, header_len, false);
	rove_icrc_start(&train->crc, &train->headers, header_len, train->wire_len,
			train->flow->ip_id);
}

/* Adds to the payload, until it has the length that the packet stated. */
void rove_train_append(struct rove_train *train, const void *data, u32 len)
{
	if (likely(len && len <= train->room_len))
		rove_crc32_copy(&train->crc, take_room(train, len), data, len);
	else
		put_pieces(train, data, len, true);
}

void rove_train_seal(struct rove_train *train)
{
	static const u8 padding[3];
	__le32 icrc;

	if (train->pad_len)
		rove_train_append(train, padding, train->pad_len);
	icrc = rove_icrc_finish(train->crc.value);
	put_bytes(train, &icrc, sizeof(icrc));

	train->flow->ip_id++;
	train->bytes += train->wire_len;
	train->packets++;
	if (train->wire_len < train->segment_len)
		train->max_packets = train->packets;
}

/* Takes back the packet being built. Add none after it. */
void rove_train_cancel(struct rove_train *train)
{
	u32 udp_len = sizeof(struct udphdr) + train->bytes;
	struct sk_buff *skb = train->skb;

	commit(train);
	if (skb && (!train->packets || pskb_trim(skb, skb_transport_offset(skb) + udp_len)))
		lose(train);
}

static void offload_checksum(struct sk_buff *skb, bool is_ipv4, u32 udp_len)
{
	const struct ipv6hdr *ipv6 = ipv6_hdr(skb);
	struct udphdr *udp = udp_hdr(skb);

	if (is_ipv4)
		udp->check = ~udp_v4_check(udp_len, ip_hdr(skb)->saddr, ip_hdr(skb)->daddr, 0);
	else
		udp->check = ~udp_v6_check(udp_len, &ipv6->saddr, &ipv6->daddr, 0);
	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = skb_transport_header(skb) - skb->head;
	skb->csum_offset = offsetof(struct udphdr, check);
}

/* A lone packet has a UDP checksum only if @checksum; segmentation always makes one. */
void rove_train_close(struct rove_train *train, bool checksum)
{
	u32 udp_len = sizeof(struct udphdr) + train->bytes;
	struct sk_buff *skb = train->skb;

	rove_crc32_rest(&train->crc);
	commit(train);
	rove_pages_unlock();
	if (!skb)
		return;

	udp_hdr(skb)->len = htons(udp_len);
	if (train->packets > 1) {
		skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
		skb_shinfo(skb)->gso_size = train->segment_len;
		skb_shinfo(skb)->gso_segs = train->packets;
	}
	if (train->packets > 1 || checksum)
		offload_checksum(skb, train->headers.is_ipv4, udp_len);
	if (train->throttled)
		skb_set_owner_w(skb, train->flow->account);
}

/* The flow may be changing, so this does not look at it. Return: false if a queue was full. */
bool rove_train_send(struct rove_train *train)
{
	int result = -ENOMEM;

	if (!train->packets)
		return true;

	if (likely(train->skb))
		result = rove_output(train->net, train->skb, train->headers.is_ipv4);
	if (unlikely(net_xmit_eval(result))) {
		rove_counters_add(train->counters, ROVE_TX_LOCAL_DROPS, train->packets);
		return result != NET_XMIT_DROP && result != -ENOBUFS;
	}
	rove_counters_add(train->counters, ROVE_TX_PACKETS, train->packets);
	rove_counters_add(train->counters, ROVE_TX_BYTES, train->bytes);
	if (train->packets > 1)
		rove_counters_add(train->counters, ROVE_TX_TRAINS, 1);
	return true;
}
