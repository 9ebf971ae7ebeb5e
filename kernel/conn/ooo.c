// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * All of a port's queues together hold at most PORT_MAX_BYTES. A packet that is
 * not queued is only lost. The payload is copied, since keeping the skb would
 * pin a whole train, and its netdev.
 */
#include <linux/slab.h>

#include "conn/ooo.h"
#include "proto/psn.h"

#define PORT_MAX_BYTES	SZ_64M
/* Bounds the work that one packet can cause. Reordering does not go so far. */
#define MAX_OVERTAKEN	256
#define MAX_APPENDED	4096
/* How long a packet can live in the network: the maximum segment lifetime of Linux's TCP. */
#define PACKET_LIFETIME_NS	(30ULL * NSEC_PER_SEC)
#define TIME_WAIT_NOT_BEGUN	U64_MAX

static int ooo_truesize(const struct rove_packet *pkt)
{
	return sizeof(struct rove_ooo_packet) + pkt->payload_len;
}

void rove_ooo_init(struct rove_ooo_queue *queue, struct rove_port *port)
{
	queue->port = port;
	INIT_LIST_HEAD(&queue->packets);
}

/* The QP has been given a first PSN. Its queue is empty. */
void rove_ooo_connect(struct rove_ooo_queue *queue)
{
	queue->time_wait_ns = queue->was_connected ? TIME_WAIT_NOT_BEGUN : 0;
	queue->was_connected = true;
	queue->in_sequence = false;
}

void rove_ooo_enter_sequence(struct rove_ooo_queue *queue)
{
	queue->in_sequence = true;
	if (queue->time_wait_ns == TIME_WAIT_NOT_BEGUN)
		queue->time_wait_ns = ktime_get_ns() + PACKET_LIFETIME_NS;
}

/* For a packet that has been removed. */
void rove_ooo_free(struct rove_ooo_queue *queue, struct rove_ooo_packet *packet)
{
	atomic_sub(ooo_truesize(&packet->pkt), &queue->port->ooo_bytes);
	kfree(packet->payload);
	kfree(packet);
}

/* AckReq is not compared, as it may differ when a packet is sent again. */
static bool ooo_are_same(const struct rove_ooo_packet *a, const struct rove_ooo_packet *b)
{
	__be32 header_a[ROVE_MAX_HEADER_WORDS] = {}, header_b[ROVE_MAX_HEADER_WORDS] = {};
	struct rove_packet pkt_a = a->pkt;

	pkt_a.ack_request = b->pkt.ack_request;
	rove_packet_write(&pkt_a, header_a);
	rove_packet_write(&b->pkt, header_b);
	return !memcmp(header_a, header_b, sizeof(header_a)) &&
	       a->pkt.payload_len == b->pkt.payload_len &&
	       !memcmp(a->payload, b->payload, a->pkt.payload_len);
}

/* Most packets go at the end, so start there. */
static int ooo_insert(struct rove_ooo_queue *queue, struct rove_ooo_packet *packet)
{
	struct list_head *before = &queue->packets;
	struct rove_ooo_packet *other;
	u32 passed = 0;

	list_for_each_entry_reverse(other, &queue->packets, link) {
		if (rove_psn_before(other->psn, packet->psn))
			break;
		if (other->psn == packet->psn)
			return ooo_are_same(other, packet) ? -EALREADY : -EEXIST;
		if (++passed > MAX_OVERTAKEN)
			return -ENOSPC;
		before = &other->link;
	}
	list_add_tail(&packet->link, before);
	queue->count++;
	return 0;
}

/*
 * Takes the current packet of @rx. Return: 0; -EALREADY if a copy of it is held; -EEXIST if
 * another packet is held for @psn; or -ENOSPC.
 */
int rove_ooo_add(struct rove_ooo_queue *queue, struct rove_rx *rx, const struct rove_packet *pkt,
		 u32 psn)
{
	struct rove_ooo_packet *packet = kmalloc(sizeof(*packet), GFP_NOWAIT | __GFP_NOWARN);
	int err = -ENOSPC;

	if (!packet)
		return err;
	*packet = (struct rove_ooo_packet){ .psn = psn, .arrived_ns = ktime_get_ns(), .pkt = *pkt };
	if (atomic_add_return(ooo_truesize(pkt), &queue->port->ooo_bytes) <= PORT_MAX_BYTES)
		packet->payload = kmalloc(pkt->payload_len, GFP_NOWAIT | __GFP_NOWARN);
	if (packet->payload) {
		if (pkt->payload_len)
			rove_rx_read(rx, packet->payload, pkt->payload_len);
		err = ooo_insert(queue, packet);
	}
	if (err)
		rove_ooo_free(queue, packet);
	return err;
}

/* Queues the current packet last, whatever its PSN. Return: NULL if there is no room. */
struct rove_ooo_packet *rove_ooo_append(struct rove_ooo_queue *queue, struct rove_rx *rx,
					const struct rove_packet *pkt)
{
	u32 place = queue->count ? rove_ooo_first(queue)->psn + queue->count : 0;

	rove_rx_rewind(rx, pkt);
	if (queue->count >= MAX_APPENDED || pkt->payload_len > SZ_4K ||
	    rove_ooo_add(queue, rx, pkt, place))
		return NULL;
	return container_of(queue->packets.prev, struct rove_ooo_packet, link);
}

void rove_ooo_purge(struct rove_ooo_queue *queue)
{
	struct rove_ooo_packet *packet;

	while ((packet = rove_ooo_first(queue))) {
		rove_ooo_remove(queue, packet);
		rove_ooo_free(queue, packet);
	}
}
