// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The out-of-order queue. The specification has a responder drop the packets that
 * come after a lost one. rove keeps them, as TCP does, so that only the lost one
 * need be sent again. They are executed in order once it has come.
 *
 * A QP queues at most one window, and a port at most PORT_MAX_BYTES. A packet that
 * is not queued is only lost. The payload is copied, since keeping the skb would
 * pin a whole train, and its netdev.
 */
#include <linux/slab.h>

#include "responder/internal.h"

#define PORT_MAX_BYTES	SZ_32M
/* So that peers which have died do not use up the port's share. */
#define LIFETIME_NS	NSEC_PER_SEC

static int ooo_truesize(const struct rove_packet *pkt)
{
	return sizeof(struct rove_ooo_packet) + pkt->payload_len;
}

void rove_ooo_packet_free(struct rove_responder *resp, struct rove_ooo_packet *packet)
{
	atomic_sub(ooo_truesize(&packet->pkt), &resp->conn->port->ooo_bytes);
	kfree(packet->payload);
	kfree(packet);
}

/* A READ or an atomic is not queued: resending one costs less than answering it twice. */
static bool ooo_may_queue(const struct rove_responder *resp, const struct rove_packet *pkt, u32 psn)
{
	u32 mtu = resp->conn->mtu;

	return !resp->ooo.closed && !(pkt->traits & ROVE_NEEDS_REPLY) &&
	       psn - resp->expected_psn < rove_max_in_flight(mtu) &&
	       rove_payload_fits_mtu(pkt, mtu);
}

/* Return: false if that PSN is there already. Most packets go at the end, so start there. */
static bool ooo_insert(struct rove_ooo_queue *queue, struct rove_ooo_packet *packet)
{
	struct list_head *before = &queue->packets;
	struct rove_ooo_packet *other;

	list_for_each_entry_reverse(other, &queue->packets, link) {
		if (other->psn == packet->psn)
			return false;
		if (rove_psn_before(other->psn, packet->psn))
			break;
		before = &other->link;
	}
	list_add_tail(&packet->link, before);
	return true;
}

/* Queues the current packet of @rx, which is after expected_psn, if there is room. */
void rove_ooo_queue_add(struct rove_responder *resp, struct rove_rx *rx,
			const struct rove_packet *pkt, u32 psn)
{
	struct rove_ooo_packet *packet;

	lockdep_assert_held(&resp->lock);

	if (!ooo_may_queue(resp, pkt, psn))
		return;
	packet = kmalloc(sizeof(*packet), GFP_NOWAIT | __GFP_NOWARN);
	if (!packet)
		return;

	*packet = (struct rove_ooo_packet){ .psn = psn, .pkt = *pkt };
	if (atomic_add_return(ooo_truesize(pkt), &resp->conn->port->ooo_bytes) <= PORT_MAX_BYTES)
		packet->payload = kmalloc(pkt->payload_len, GFP_NOWAIT | __GFP_NOWARN);
	if (!packet->payload || !ooo_insert(&resp->ooo, packet)) {
		rove_ooo_packet_free(resp, packet);
		return;
	}
	if (pkt->payload_len)
		rove_rx_read(rx, packet->payload, pkt->payload_len);
	rove_conn_count(resp->conn, ROVE_HELD_PACKETS);
}

static struct rove_ooo_packet *ooo_first(struct rove_responder *resp)
{
	return list_first_entry_or_null(&resp->ooo.packets, struct rove_ooo_packet, link);
}

/* Return: the packet for expected_psn, which the caller frees; or NULL. */
struct rove_ooo_packet *rove_ooo_dequeue(struct rove_responder *resp)
{
	struct rove_ooo_packet *packet;

	lockdep_assert_held(&resp->lock);

	resp->ooo.deadline_ns = 0;
	while ((packet = ooo_first(resp)) && !rove_psn_before(resp->expected_psn, packet->psn)) {
		list_del(&packet->link);
		if (packet->psn == resp->expected_psn)
			return packet;
		/* The READ that filled the hole has taken this PSN. */
		rove_ooo_packet_free(resp, packet);
	}
	return NULL;
}

/* Drops every packet, and queues no more until expected_psn has been executed. */
void rove_ooo_queue_close(struct rove_responder *resp)
{
	struct rove_ooo_packet *packet;

	while ((packet = ooo_first(resp))) {
		list_del(&packet->link);
		rove_ooo_packet_free(resp, packet);
	}
	resp->ooo.closed = true;
	resp->ooo.deadline_ns = 0;
}

/* The task calls this in each step while the queue is not empty. */
void rove_ooo_check_timer(struct rove_responder *resp, struct rove_step *step)
{
	u64 now_ns = ktime_get_ns();

	lockdep_assert_held(&resp->lock);

	if (!resp->ooo.deadline_ns)
		resp->ooo.deadline_ns = now_ns + LIFETIME_NS;
	if (now_ns >= resp->ooo.deadline_ns || !rove_conn_can_recv(resp->conn))
		rove_ooo_queue_close(resp);
	else
		rove_step_wake_by(step, resp->ooo.deadline_ns);
}
