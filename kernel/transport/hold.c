// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A QP holds at most one window, and a port at most PORT_MAX_BYTES. A packet that
 * is not held is only lost. Keeping its skb instead would pin a train and a netdev.
 */
#include <linux/slab.h>

#include "transport/hold.h"

#define PORT_MAX_BYTES	SZ_32M
/* So that peers which have died do not use up the port's share. */
#define LIFETIME_NS	NSEC_PER_SEC

static int cost_of(const struct rove_packet *pkt)
{
	return sizeof(struct rove_held_packet) + pkt->payload_len;
}

void rove_hold_free(struct rove_qp *qp, struct rove_held_packet *packet)
{
	atomic_sub(cost_of(&packet->pkt), &qp->port->held_bytes);
	kfree(packet->payload);
	kfree(packet);
}

/* A READ or an atomic is not held: to resend one costs less than to answer it twice. */
static bool may_hold(const struct rove_qp *qp, const struct rove_packet *pkt, u32 psn)
{
	return !qp->resp.hold_closed && !(pkt->traits & ROVE_NEEDS_REPLY) &&
	       psn - qp->resp.seq.expected_psn < rove_window_ceiling(qp->mtu) &&
	       rove_payload_fits_mtu(pkt, qp->mtu);
}

/* Holds the current packet of @rx, which is beyond expected_psn, if there is room. */
void rove_hold_keep(struct rove_qp *qp, struct rove_rx *rx, const struct rove_packet *pkt, u32 psn)
{
	struct rove_held_packet *packet;

	if (!may_hold(qp, pkt, psn))
		return;
	packet = kmalloc(sizeof(*packet), GFP_NOWAIT | __GFP_NOWARN);
	if (!packet)
		return;

	*packet = (struct rove_held_packet){ .held.psn = psn, .pkt = *pkt };
	if (atomic_add_return(cost_of(pkt), &qp->port->held_bytes) <= PORT_MAX_BYTES)
		packet->payload = kmalloc(pkt->payload_len, GFP_NOWAIT | __GFP_NOWARN);
	if (!packet->payload || !rove_sequence_hold(&qp->resp.seq, &packet->held)) {
		rove_hold_free(qp, packet);
		return;
	}
	if (pkt->payload_len)
		rove_rx_read(rx, packet->payload, pkt->payload_len);
	rove_qp_count(qp, ROVE_HELD_PACKETS);
}

static struct rove_held_packet *release(struct rove_qp *qp, bool all)
{
	struct rove_held *held = rove_sequence_release(&qp->resp.seq, all);

	return held ? container_of(held, struct rove_held_packet, held) : NULL;
}

/* Return: the packet for expected_psn, to rove_hold_free(); or NULL. */
struct rove_held_packet *rove_hold_next(struct rove_qp *qp)
{
	struct rove_held_packet *packet;

	qp->resp.hold_deadline_ns = 0;
	/* A READ may have taken the PSNs of some. */
	while ((packet = release(qp, false)) && packet->held.psn != qp->resp.seq.expected_psn)
		rove_hold_free(qp, packet);
	return packet;
}

/* Drops all that is held, and holds no more until expected_psn has been executed. */
void rove_hold_close(struct rove_qp *qp)
{
	struct rove_held_packet *packet;

	while ((packet = release(qp, true)))
		rove_hold_free(qp, packet);
	qp->resp.hold_closed = true;
	qp->resp.hold_deadline_ns = 0;
}

/* For the responder's engine, while anything is held. */
void rove_hold_watch(struct rove_qp *qp, struct rove_turn *turn)
{
	struct rove_responder *resp = &qp->resp;
	u64 now_ns = ktime_get_ns();

	if (!resp->hold_deadline_ns)
		resp->hold_deadline_ns = now_ns + LIFETIME_NS;
	if (now_ns >= resp->hold_deadline_ns || !rove_qp_receives(qp))
		rove_hold_close(qp);
	else
		rove_turn_wake_by(turn, resp->hold_deadline_ns);
}
