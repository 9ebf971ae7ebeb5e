/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Splits a received skb into packets, and hands out those whose ICRC is right. */
#ifndef ROVE_NET_RX_H
#define ROVE_NET_RX_H

#include <linux/skbuff.h>
#include <net/dsfield.h>

#include "net/source.h"
#include "proto/crc32.h"
#include "proto/icrc.h"

/* On the stack of the receive softirq. Offsets count from skb->data. */
struct rove_rx {
	/* For the handler: whom the packets are for, and from. */
	const struct rove_source *source;
	struct in6_addr remote;

	struct sk_buff *skb;
	struct skb_seq_state seq;
	const u8 *block;	/* the contiguous bytes from block_start to block_end */
	u32 block_start;
	u32 block_end;

	u32 segment_len;
	u32 next;		/* where the next packet begins */
	u32 index;		/* how many came before the current one */
	u32 wire_len;		/* of the current one */
	u32 payload;		/* where its unread payload begins */
	u16 ip_id_step;

	struct rove_icrc_headers headers;
	struct rove_crc32 crc;
};

/* Called under RCU with BHs off, for every skb that is addressed to a GID. */
typedef void rove_rx_handler(struct rove_rx *rx);

void rove_rx_set_handler(rove_rx_handler *handler);
bool rove_rx_ip_is_plain(const struct sk_buff *skb);
void rove_rx_deliver(struct sk_buff *skb, struct net *net);

bool rove_rx_next(struct rove_rx *rx, struct rove_packet *pkt);
bool rove_rx_consume_pieces(struct rove_rx *rx, u32 offset, u32 len, void *dst);
void rove_rx_grh(const struct rove_rx *rx, union rdma_network_hdr *grh);

static inline bool rove_rx_in_block(const struct rove_rx *rx, u32 offset, u32 len)
{
	return offset >= rx->block_start && offset + len <= rx->block_end;
}

static inline const u8 *rove_rx_at(const struct rove_rx *rx, u32 offset)
{
	return rx->block + (offset - rx->block_start);
}

/* Takes the next @len bytes of the payload where they are. Return: NULL if they are in pieces. */
static inline const u8 *rove_rx_take(struct rove_rx *rx, u32 len)
{
	u32 offset = rx->payload;

	if (unlikely(!rove_rx_in_block(rx, offset, len)))
		return NULL;
	rx->payload += len;
	return rove_rx_at(rx, offset);
}

/* Copies the next @len bytes of the payload, all of which the ICRC check has read. */
static inline void rove_rx_read(struct rove_rx *rx, void *dst, u32 len)
{
	const u8 *bytes = rove_rx_take(rx, len);

	if (likely(bytes)) {
		rove_crc32_move(&rx->crc, dst, bytes, len);
		return;
	}
	rove_rx_consume_pieces(rx, rx->payload, len, dst);
	rx->payload += len;
}

/* Makes @rx give a payload that was copied earlier. It is good for nothing else. */
static inline void rove_rx_replay(struct rove_rx *rx, const u8 *payload, u32 len)
{
	rx->block = payload;
	rx->block_start = 0;
	rx->block_end = len;
	rx->payload = 0;
	rx->crc = (struct rove_crc32){};
}

static inline u8 rove_rx_traffic_class(const struct rove_rx *rx)
{
	return rx->headers.is_ipv4 ? ip_hdr(rx->skb)->tos : ipv6_get_dsfield(ipv6_hdr(rx->skb));
}

/* Lets the current packet's payload be read again. */
static inline void rove_rx_rewind(struct rove_rx *rx, const struct rove_packet *pkt)
{
	rx->payload = rx->next - rx->wire_len + pkt->header_len;
}

/* Call before sending anything, so that the sender can use the FPU. */
static inline void rove_rx_rest(struct rove_rx *rx)
{
	rove_crc32_rest(&rx->crc);
}

#endif /* ROVE_NET_RX_H */
