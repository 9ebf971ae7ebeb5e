/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * An out-of-order queue: packets that have come before an earlier one. The specification
 * has them dropped. rove holds them, as TCP does, so that only the missing packet need be
 * sent again, or none if it is just late. On UC and UD, the queue has the packets that wait
 * for a page fault instead. Its owner's lock guards it.
 *
 * A held packet is executed in place of the one that the peer would have sent again, so the
 * two must be the same. One connection always sends the same bytes at a PSN. But a packet
 * does not say which connection, or even which QP, has sent it. So it is held only if:
 *
 *  1. a packet of this connection has come in order, and every packet since then has had
 *     the same UDP source port. Each QP of the peer's host has a port of its own.
 *  2. this QP has had no earlier connection, or the first packet of this one came longer ago
 *     than a packet can live. The peer's QP had left the earlier connection by then.
 *
 * A response must also be for a PSN that this QP has asked for. That leaves a forged packet,
 * and the requests of a peer that starts afresh while this QP does not. So besides:
 *
 *  3. a request is held only behind a narrow hole, and for a short time (responder/input.c).
 *  4. a held request is executed only once the peer has gone past it, by sending a higher PSN.
 *     If the peer sends that PSN itself first, the new packet is the one that is executed.
 *     The same goes for a READ response that has been placed early and alone.
 *  5. if two different packets come early for one PSN, neither is executed.
 *
 * A packet that is not held is only lost, and the requester then goes back N.
 */
#ifndef ROVE_CONN_OOO_H
#define ROVE_CONN_OOO_H

#include "conn/conn.h"

/* What a datagram's receive gets besides the packet. */
struct rove_origin {
	u32 grh[10];
	u16 cqe_flags;
	u16 vlan_id;
};

struct rove_ooo_packet {
	struct list_head link;
	u32 psn;
	u64 arrived_ns;
	struct rove_packet pkt;
	u8 *payload;
	struct rove_origin origin;	/* only for UD, like the next */
	struct in6_addr remote;
};

struct rove_ooo_queue {
	struct rove_port *port;
	struct list_head packets;	/* by PSN */
	u32 count;

	__be16 source_port;	/* of the peer's latest packet */
	bool in_sequence;	/* a packet from that port has come in order */
	bool was_connected;
	u64 time_wait_ns;	/* until this time, packets of an earlier connection may come */
};

void rove_ooo_init(struct rove_ooo_queue *queue, struct rove_port *port);
void rove_ooo_connect(struct rove_ooo_queue *queue);
void rove_ooo_enter_sequence(struct rove_ooo_queue *queue);
int rove_ooo_add(struct rove_ooo_queue *queue, struct rove_rx *rx, const struct rove_packet *pkt,
		 u32 psn);
struct rove_ooo_packet *rove_ooo_append(struct rove_ooo_queue *queue, struct rove_rx *rx,
					const struct rove_packet *pkt);
void rove_ooo_free(struct rove_ooo_queue *queue, struct rove_ooo_packet *packet);
void rove_ooo_purge(struct rove_ooo_queue *queue);

/* Call for each batch from the peer. Return: whether its source port has changed. */
static inline bool rove_ooo_note_source(struct rove_ooo_queue *queue, const struct rove_rx *rx)
{
	__be16 source_port = rove_rx_source_port(rx);

	if (likely(source_port == queue->source_port))
		return false;
	queue->source_port = source_port;
	queue->in_sequence = false;
	return true;
}

/* Call for each packet that comes in order. */
static inline void rove_ooo_on_in_order(struct rove_ooo_queue *queue)
{
	if (unlikely(!queue->in_sequence))
		rove_ooo_enter_sequence(queue);
}

/* Rules 1 and 2: is the packet that has just come of this connection? */
static inline bool rove_ooo_may_hold(const struct rove_ooo_queue *queue)
{
	return queue->in_sequence && ktime_get_ns() >= queue->time_wait_ns;
}

/* Return: the one with the earliest PSN, or NULL. */
static inline struct rove_ooo_packet *rove_ooo_first(struct rove_ooo_queue *queue)
{
	return list_first_entry_or_null(&queue->packets, struct rove_ooo_packet, link);
}

static inline void rove_ooo_remove(struct rove_ooo_queue *queue, struct rove_ooo_packet *packet)
{
	list_del(&packet->link);
	queue->count--;
}

#endif /* ROVE_CONN_OOO_H */
