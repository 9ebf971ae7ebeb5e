/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Reads the packets of a received train one by one, without splitting its skb; or those of a list
 * of single frames (net/merge.c). The handler gets each packet that is well formed and has the
 * right ICRC from rove_rx_next(), and then copies its payload with rove_rx_read().
 */
#ifndef ROVE_NET_RX_H
#define ROVE_NET_RX_H

#include <linux/skbuff.h>
#include <linux/uio.h>

#include "net/frame.h"
#include "proto/run.h"

/*
 * The packets that follow the current one in its run (proto/run.h). No byte of a damaged packet may
 * show, and yet one pass should do. So each is checked while the one before it is being placed.
 */
struct rove_rx_run {
	/* The most payload that they may have in all; 0 if there is no run. */
	u32 bytes;
	u32 packets;		/* how many of them have been taken */
	bool wants_ack;		/* one of them has AckReq */

	u32 placed;		/* bytes of the latest packet's payload that have been placed */
	const u8 *payload;	/* that payload, or NULL if it is in pieces */
	const u8 *ahead;	/* the payload of the packet after that, if it is part of the run */
	bool ahead_wants_ack;
	struct rove_run template;	/* the headers that this next packet must have */
};

/* On the stack of the receive softirq. Offsets count from skb->data. */
struct rove_rx {
	/* For the handler: the packets' destination and source. */
	const struct rove_gid *gid;
	struct in6_addr remote;
	bool is_behind;		/* this CPU is not keeping up with the NIC */

	struct sk_buff *skb;	/* the current skb, if there is a list */
	u32 len;
	const struct kvec *pieces;	/* of a direct train, in place of the skb's data; or NULL */
	const struct kvec *piece;	/* the piece after the current block */
	struct skb_seq_state seq;
	const u8 *block;	/* the contiguous bytes from block_start to block_end */
	u32 block_start;
	u32 block_end;

	u32 segment_len;
	u32 next;		/* where the next packet begins */
	u32 index;		/* how many packets came before the current one */
	u32 wire_len;		/* of the current packet */
	u32 payload;		/* where its unread payload begins */
	u16 ip_id_step;		/* what the IP ID grows by with each packet: 1 or 0 */

	struct rove_rx_run run;
	struct rove_icrc_headers headers;
	struct rove_crc32 crc;
};

/* Called under RCU with BHs off, for every train or list that is addressed to a GID. */
typedef void rove_rx_handler(struct rove_rx *rx);
/* Called for a train or list that is addressed to no GID, which is then dropped. */
typedef void rove_rx_stray_handler(const struct sk_buff *skb);

void rove_rx_set_handlers(rove_rx_handler *handler, rove_rx_stray_handler *stray_handler);
const struct rove_gid *rove_rx_admit(struct sk_buff *skb, struct net *net, struct in6_addr *remote);
void rove_rx_deliver(struct sk_buff *skb, const struct rove_gid *gid, const struct in6_addr *remote,
		     bool is_behind);
void rove_rx_deliver_direct(struct sk_buff *skb, const struct rove_gid *gid,
			    const struct kvec *pieces, u32 len, u32 segment_len);

void rove_rx_next_frame(struct rove_rx *rx);
bool rove_rx_find_next(struct rove_rx *rx, struct rove_packet *pkt);
bool rove_rx_consume_pieces(struct rove_rx *rx, u32 offset, u32 len, void *dst);
void rove_rx_grh(const struct rove_rx *rx, union rdma_network_hdr *grh);

void rove_rx_begin_run(struct rove_rx *rx, const struct rove_packet *pkt, u32 most);
void rove_rx_read_run(struct rove_rx *rx, void *dst, u32 len);
void rove_rx_end_run(struct rove_rx *rx);

static inline void rove_rx_clear_run(struct rove_rx *rx)
{
	rx->run.bytes = 0;
	rx->run.packets = 0;
	rx->run.wants_ack = false;
}

/*
 * The current packet, @pkt, has a full MTU and does not end its message. Lets up to @most
 * MIDDLE packets that come next be placed with it.
 */
static inline void rove_rx_allow_run(struct rove_rx *rx, const struct rove_packet *pkt, u32 most)
{
	if (most && rx->skb && (rx->next < rx->len || rx->skb->next))
		rove_rx_begin_run(rx, pkt, most);
}

/* Return: the length of the next packet, or 0. The current one can no longer be read. */
static inline u32 rove_rx_next_len(struct rove_rx *rx)
{
	if (rx->next == rx->len && rx->skb->next)
		rove_rx_next_frame(rx);
	return min(rx->segment_len, rx->len - rx->next);
}

static inline bool rove_rx_next(struct rove_rx *rx, struct rove_packet *pkt)
{
	return rove_rx_next_len(rx) && rove_rx_find_next(rx, pkt);
}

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

/* Sets @rx up to read a payload that was copied earlier. It can be used for nothing else. */
static inline void rove_rx_replay(struct rove_rx *rx, const u8 *payload, u32 len)
{
	rove_rx_clear_run(rx);
	rx->skb = NULL;
	rx->block = payload;
	rx->block_start = 0;
	rx->block_end = len;
	rx->payload = 0;
	rx->crc = (struct rove_crc32){};
}

static inline u8 rove_rx_traffic_class(const struct rove_rx *rx)
{
	return rove_frame_traffic_class(rx->skb);
}

/* Return: the packets' UDP source port. RoCEv1 has none. */
static inline __be16 rove_rx_source_port(const struct rove_rx *rx)
{
	return unlikely(rove_frame_is_v1(rx->skb)) ? 0 : udp_hdr(rx->skb)->source;
}

/* Lets the current packet's payload be read again. */
static inline void rove_rx_rewind(struct rove_rx *rx, const struct rove_packet *pkt)
{
	rx->payload = rx->next - rx->wire_len + pkt->header_len;
}

/* Call before sending anything, so that the sender can use the FPU. */
static inline void rove_rx_end_fpu(struct rove_rx *rx)
{
	if (rx->crc.in_fpu)
		rove_crc32_end_fpu(&rx->crc);
}

#endif /* ROVE_NET_RX_H */
