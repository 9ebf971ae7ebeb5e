// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <net/ip.h>
#include <net/route.h>

#include "compat/compiler.h"
#include "net/rx.h"

static rove_rx_handler *rx_handler __read_mostly;

/* Call before any endpoint is opened. */
void rove_rx_set_handler(rove_rx_handler *handler)
{
	rx_handler = handler;
}

static bool is_ipv4(const struct sk_buff *skb)
{
	return ip_hdr(skb)->version == 4;
}

/* RoCE allows neither IP options nor extension headers. */
bool rove_rx_ip_is_plain(const struct sk_buff *skb)
{
	if (is_ipv4(skb))
		return ip_hdr(skb)->protocol == IPPROTO_UDP &&
		       skb_network_header_len(skb) == sizeof(struct iphdr);
	return ipv6_hdr(skb)->nexthdr == IPPROTO_UDP &&
	       skb_network_header_len(skb) == sizeof(struct ipv6hdr);
}

/* Return: the bytes at @offset, with *@len cut to what is contiguous; 0 if none are. */
static const u8 *bytes_at(struct rove_rx *rx, u32 offset, u32 *len)
{
	if (offset < rx->block_start) {
		skb_abort_seq_read(&rx->seq);
		skb_prepare_seq_read(rx->skb, 0, rx->skb->len, &rx->seq);
		rx->block_end = 0;
	}
	if (offset >= rx->block_end) {
		rx->block_start = offset;
		rx->block_end = offset + skb_seq_read(offset, &rx->block, &rx->seq);
	}
	*len = min(*len, rx->block_end - offset);
	return rx->block + (offset - rx->block_start);
}

/* Copies a range to @dst or, if that is NULL, adds it to the CRC. */
bool rove_rx_consume_pieces(struct rove_rx *rx, u32 offset, u32 len, void *dst)
{
	u32 done, piece;

	for (done = 0; done < len; done += piece) {
		const u8 *bytes;

		piece = len - done;
		bytes = bytes_at(rx, offset + done, &piece);
		if (unlikely(!piece))
			return false;
		if (dst)
			rove_crc32_move(&rx->crc, dst + done, bytes, piece);
		else
			rove_crc32_update(&rx->crc, bytes, piece);
	}
	return true;
}

static u16 current_ip_id(const struct rove_rx *rx)
{
	return ntohs(ip_hdr(rx->skb)->id) + rx->index * rx->ip_id_step;
}

static __always_inline bool icrc_matches(struct rove_rx *rx, u32 header_len)
{
	u32 len = rx->next - ROVE_ICRC_LEN - rx->payload;
	__le32 icrc;

	rove_icrc_start(&rx->crc, &rx->headers, header_len, rx->wire_len, current_ip_id(rx));
	if (likely(rove_rx_in_block(rx, rx->payload, len + ROVE_ICRC_LEN))) {
		const u8 *payload = rove_rx_at(rx, rx->payload);

		rove_crc32_update(&rx->crc, payload, len);
		memcpy(&icrc, payload + len, sizeof(icrc));
	} else if (!rove_rx_consume_pieces(rx, rx->payload, len, NULL) ||
		   !rove_rx_consume_pieces(rx, rx->payload + len, sizeof(icrc), &icrc)) {
		return false;
	}
	return icrc == rove_icrc_finish(rx->crc.value);
}

/* GRO merges IP IDs that count up or that are all alike, and does not say which. */
static noinline bool icrc_matches_other_id(struct rove_rx *rx, u32 header_len)
{
	if (!rx->index || !rx->headers.is_ipv4)
		return false;

	rx->ip_id_step ^= 1;
	if (icrc_matches(rx, header_len))
		return true;
	rx->ip_id_step ^= 1;
	return false;
}

/* Return: the counter that the packet at @start belongs in. */
static enum rove_counter check_packet(struct rove_rx *rx, u32 start, struct rove_packet *pkt)
{
	const u32 longest = sizeof(rx->headers.transport);
	__be32 *header = rx->headers.transport;

	/* Parsing and the ICRC use one copy, as a fragment may be a user's page. */
	if (likely(rove_rx_in_block(rx, start, longest)))
		memcpy(header, rove_rx_at(rx, start), longest);
	else if (!rove_rx_consume_pieces(rx, start, min(rx->wire_len, longest), header))
		return ROVE_RX_MALFORMED;
	if (unlikely(!rove_packet_parse(pkt, header, rx->wire_len)))
		return ROVE_RX_MALFORMED;

	rx->payload = start + pkt->header_len;
	if (likely(icrc_matches(rx, pkt->header_len)) || icrc_matches_other_id(rx, pkt->header_len))
		return ROVE_RX_PACKETS;
	return ROVE_RX_ICRC_ERRORS;
}

/* Finds the next good packet, and counts the others. Return: false at the end. */
bool rove_rx_next(struct rove_rx *rx, struct rove_packet *pkt)
{
	struct rove_port *port = rx->source->port;

	while (rx->next < rx->skb->len) {
		u32 start = rx->next;
		enum rove_counter verdict;

		rx->wire_len = min(rx->segment_len, rx->skb->len - start);
		rx->next += rx->wire_len;
		rx->index++;
		verdict = check_packet(rx, start, pkt);
		if (likely(verdict == ROVE_RX_PACKETS))
			return true;
		rove_count(port, verdict);
	}
	return false;
}

/* The current packet's IP header as it was on the wire, in the form of a UD receive. */
void rove_rx_grh(const struct rove_rx *rx, union rdma_network_hdr *grh)
{
	u32 udp_len = sizeof(struct udphdr) + rx->wire_len;

	if (rx->headers.is_ipv4) {
		struct iphdr *ip = &grh->roce4grh;

		memset(grh->reserved, 0, sizeof(grh->reserved));
		*ip = *ip_hdr(rx->skb);
		ip->tot_len = htons(sizeof(*ip) + udp_len);
		ip->id = htons(current_ip_id(rx));
		ip_send_check(ip);
	} else {
		memcpy(&grh->ibgrh, ipv6_hdr(rx->skb), sizeof(grh->ibgrh));
		grh->ibgrh.paylen = htons(udp_len);
	}
}

static const struct rove_source *find_addresses(const struct sk_buff *skb, struct net *net,
						struct in6_addr *remote)
{
	struct rove_address local = { .net_cookie = net->net_cookie };

	/* After loopback, the interface is the one that has the address, not lo. */
	if (is_ipv4(skb)) {
		ipv6_addr_set_v4mapped(ip_hdr(skb)->daddr, &local.ip);
		ipv6_addr_set_v4mapped(ip_hdr(skb)->saddr, remote);
		local.ifindex = inet_iif(skb);
	} else {
		local.ip = ipv6_hdr(skb)->daddr;
		*remote = ipv6_hdr(skb)->saddr;
		local.ifindex = IP6CB(skb)->iif;
		/* IPv6 must not pose as IPv4, which the firewall has other rules for. */
		if (ipv6_addr_v4mapped(&local.ip) || ipv6_addr_v4mapped(remote))
			return NULL;
	}
	return rove_source_find(&local, NULL) ?: rove_source_find_above(&local, skb->dev);
}

/* The packets are mostly in the head or, if that holds only IP's and UDP's, in one fragment. */
static void first_block(struct rove_rx *rx, const struct sk_buff *skb)
{
	const skb_frag_t *frag = skb_shinfo(skb)->frags;

	rx->block = skb->data;
	rx->block_start = 0;
	rx->block_end = skb_headlen(skb);
	if (rx->block_end <= rx->next && skb_shinfo(skb)->nr_frags && skb_frag_address_safe(frag)) {
		rx->block = skb_frag_address(frag);
		rx->block_start = rx->block_end;
		rx->block_end += skb_frag_size(frag);
	}
}

static void run_handler(struct rove_rx *rx, struct sk_buff *skb)
{
	rx->skb = skb;
	rx->segment_len = skb->len;
	if (skb_is_gso(skb) && skb_shinfo(skb)->gso_size < skb->len - rx->next) {
		rx->segment_len = skb_shinfo(skb)->gso_size;
		rove_count(rx->source->port, ROVE_RX_TRAINS);
	}
	rx->index = -1;
	rx->ip_id_step = 1;
	first_block(rx, skb);
	rx->crc = (struct rove_crc32){};
	rove_icrc_init(&rx->headers, skb_network_header(skb), is_ipv4(skb));

	skb_prepare_seq_read(skb, 0, skb->len, &rx->seq);
	rx_handler(rx);
	rove_rx_rest(rx);
	skb_abort_seq_read(&rx->seq);
}

/* Consumes @skb, which has passed the checks of IP and UDP. Call under RCU. */
void rove_rx_deliver(struct sk_buff *skb, struct net *net)
{
	struct rove_rx rx __uninitialized;

	rx.source = find_addresses(skb, net, &rx.remote);
	if (unlikely(!rx.source)) {
		kfree_skb_reason(skb, SKB_DROP_REASON_NO_SOCKET);
		return;
	}

	rx.next = skb_transport_offset(skb) + sizeof(struct udphdr);
	if (unlikely(!rove_rx_ip_is_plain(skb) || rx.next >= skb->len))
		rove_count(rx.source->port, ROVE_RX_MALFORMED);
	else
		run_handler(&rx, skb);
	consume_skb(skb);
}
