/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * An out-of-order queue: packets that wait for an earlier one. The specification
 * has them dropped. rove keeps them, as TCP does, so that only the missing one need
 * be sent again, or none if it is just late. Its owner's lock guards it.
 * On UC and UD, it has the packets that wait for a page fault.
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
	struct rove_packet pkt;
	u8 *payload;
	struct rove_origin origin;	/* only for UD, like the next */
	struct in6_addr remote;
};

struct rove_ooo_queue {
	struct rove_port *port;
	struct list_head packets;	/* by PSN */
	u32 count;
};

void rove_ooo_init(struct rove_ooo_queue *queue, struct rove_port *port);
bool rove_ooo_add(struct rove_ooo_queue *queue, struct rove_rx *rx, const struct rove_packet *pkt,
		  u32 psn);
struct rove_ooo_packet *rove_ooo_append(struct rove_ooo_queue *queue, struct rove_rx *rx,
					const struct rove_packet *pkt);
void rove_ooo_free(struct rove_ooo_queue *queue, struct rove_ooo_packet *packet);
void rove_ooo_purge(struct rove_ooo_queue *queue);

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
