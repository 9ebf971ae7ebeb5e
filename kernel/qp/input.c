// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Finds the QP of each received packet, and gives responses to its requester,
 * requests to its responder, and CNPs to both. Everything here runs in the receive
 * softirq, under RCU. Each qp_rcv_*() returns whether the QP accepted the packet.
 */
#include "net/mcast.h"
#include "qp/qp.h"

#define PKEY_FULL_MEMBER	0x8000

/*
 * Only packets of one traffic class are merged, so CE is on all of them or on none. A host that
 * is behind marks them as a switch would.
 */
static bool rx_is_marked(const struct rove_rx *rx)
{
	u8 traffic_class = rove_rx_traffic_class(rx);

	return INET_ECN_is_ce(traffic_class) ||
	       (unlikely(rx->is_behind) && !INET_ECN_is_not_ect(traffic_class));
}

static bool qp_rcv_responses(struct rove_qp *qp, struct rove_rx_batch *batch)
{
	/* A marked ACK gets no CNP: ACKs are not paced, so it could only slow the peer's data. */
	bool marked = (batch->pkt->traits & ROVE_IS_READ) && rx_is_marked(batch->rx);

	if (unlikely(!rove_requester_rcv(qp->req, batch, &marked)))
		return false;
	if (unlikely(marked))
		rove_responder_send_cnp(qp->resp, rove_rx_traffic_class(batch->rx));
	return true;
}

static bool qp_rcv_datagram(struct rove_qp *qp, struct rove_rx_batch *batch)
{
	const struct rove_gid *gid = batch->rx->gid;

	/*
	 * The datagram has passed the firewall of the GID's namespace, and not that of the QP's
	 * process.
	 */
	if (qp->conn.net_cookie && qp->conn.net_cookie != gid->address.net_cookie)
		return false;
	/* Devices on stacked netdevs share addresses, and the look-up found only the first. */
	if (gid->port != qp->conn.port && !rove_gid_find(&gid->address, qp->conn.port))
		return false;
	return rove_responder_rcv_datagram(qp->resp, batch->rx, batch->pkt);
}

/*
 * A CNP does not say whether requests or READ responses were marked, so it
 * slows whichever have been sent lately.
 */
static void qp_slow_down(struct rove_qp *qp)
{
	u64 now_ns = ktime_get_ns();
	bool responding;

	if (!rove_conn_obeys_cnps(&qp->conn)) {
		rove_conn_count(&qp->conn, ROVE_CNPS_IGNORED);
		return;
	}
	responding = rove_responder_on_cnp(qp->resp, now_ns);
	rove_requester_on_cnp(qp->req, !responding, now_ns);
	rove_conn_count(&qp->conn, ROVE_CNPS_HANDLED);
}

static bool qp_rcv_cnp(struct rove_qp *qp, const struct rove_rx *rx)
{
	const struct rove_conn *conn = &qp->conn;
	bool accepted;

	rove_qp_lock(qp);
	accepted = conn->service != ROVE_SERVICE_UD && rove_conn_can_recv(conn) &&
		   rove_conn_is_peer(conn, rx);
	if (accepted)
		qp_slow_down(qp);
	rove_qp_unlock(qp);
	return accepted;
}

/* Records which of the NIC's queues brings this QP's packets, for busy polling. */
static void qp_note_nic_queue(struct rove_conn *conn, const struct rove_rx *rx)
{
	u32 napi_id = rove_frame_napi_id(rx->skb);

	if (!napi_id || napi_id == READ_ONCE(conn->napi_id))
		return;
	/* The path needs no lock, as a wrong answer lasts only until the next packet. */
	if (conn->service == ROVE_SERVICE_UD || data_race(rove_conn_is_peer(conn, rx)))
		WRITE_ONCE(conn->napi_id, napi_id);
}

static bool qp_rcv_unicast(struct rove_qp *qp, struct rove_rx_batch *batch)
{
	const struct rove_packet *pkt = batch->pkt;

	qp_note_nic_queue(&qp->conn, batch->rx);
	if (unlikely(pkt->opcode == ROVE_OPCODE_CNP))
		return qp_rcv_cnp(qp, batch->rx);
	if (unlikely(qp->conn.service != (pkt->opcode & ROVE_SERVICE_MASK)))
		return false;
	if (qp->conn.service == ROVE_SERVICE_UD)
		return qp_rcv_datagram(qp, batch);
	if (pkt->traits & ROVE_IS_RESPONSE)
		return qp_rcv_responses(qp, batch);
	return rove_responder_rcv(qp->resp, batch, rx_is_marked(batch->rx));
}

static bool qp_rcv_for_group(const struct rove_gid *gid, struct rove_rx_batch *batch)
{
	const struct rove_mcast *group = rove_gid_to_mcast(gid);
	const struct rove_mcast_member *member;
	bool accepted = false;

	if (!group || batch->pkt->dest_qpn != ROVE_MULTICAST_QPN ||
	    (batch->pkt->opcode & ROVE_SERVICE_MASK) != ROVE_SERVICE_UD)
		return false;

	list_for_each_entry_rcu(member, &group->members, link) {
		struct rove_qp *qp = member->net_cookie == gid->address.net_cookie ?
				     rove_qp_get(gid->port, member->qpn) : NULL;

		if (!qp)
			continue;
		rove_rx_rewind(batch->rx, batch->pkt);
		if (qp->conn.service == ROVE_SERVICE_UD)
			accepted |= qp_rcv_datagram(qp, batch);
		rove_qp_put(qp);
	}
	return accepted;
}

/* The devices of a NIC and of a VLAN above it may both be listening on that VLAN. */
static bool qp_rcv_multicast(struct rove_rx_batch *batch)
{
	const struct rove_gid *gid = batch->rx->gid;
	bool accepted = false;

	rove_count(gid->port, ROVE_RX_MULTICAST);
	for (; gid; gid = rove_gid_find_next(gid))
		accepted |= qp_rcv_for_group(gid, batch);
	return accepted;
}

static void rx_count_batch(const struct rove_rx_batch *batch,
			   struct rove_counters __percpu *counters)
{
	rove_counters_add(counters, ROVE_RX_PACKETS, batch->packets);
	rove_counters_add(counters, ROVE_RX_BYTES, batch->bytes);
	if (unlikely(INET_ECN_is_ce(rove_rx_traffic_class(batch->rx))))
		rove_counters_add(counters, ROVE_RX_MARKED, batch->packets);
}

static noinline void rx_refuse_pkey(const struct rove_rx_batch *batch)
{
	const struct rove_owner nobody = {
		.port = batch->rx->gid->port,
		.peer = &batch->rx->remote,
		.qpn = batch->pkt->dest_qpn,
	};

	rove_count(nobody.port, ROVE_RX_BAD_PKEY);
	rove_why(&nobody, ROVE_ERR_PKEY, "a packet from {peer} has P_Key %#x, and not 0xffff",
		 batch->pkt->pkey);
}

static void rx_deliver_batch(struct rove_rx_batch *batch)
{
	const struct rove_mcast *group = rove_gid_to_mcast(batch->rx->gid);
	struct rove_port *port = batch->rx->gid->port;
	struct rove_qp *qp = NULL;
	bool accepted;

	if (unlikely((batch->pkt->pkey | PKEY_FULL_MEMBER) != ROVE_DEFAULT_PKEY)) {
		rx_refuse_pkey(batch);
		rx_count_batch(batch, port->stats.common);
		return;
	}

	if (likely(!group))
		qp = rove_qp_get(port, batch->pkt->dest_qpn);
	accepted = qp ? qp_rcv_unicast(qp, batch) : group && qp_rcv_multicast(batch);
	if (unlikely(!accepted)) {
		rove_count(port, batch->pkt->opcode == ROVE_OPCODE_CNP ? ROVE_CNPS_IGNORED :
									 ROVE_RX_NO_QP);
		/* Another device's QP is not this one's to tell of. */
		rove_qp_explain_drop(qp && qp->conn.port == port ? qp : NULL, batch->rx,
				     batch->pkt);
	}
	rx_count_batch(batch, qp && accepted ? rove_conn_counters(&qp->conn) : port->stats.common);
	if (qp)
		rove_qp_put(qp);
}

/* Takes all the packets of a train, or of a list of frames. */
void rove_qp_rcv(struct rove_rx *rx)
{
	struct rove_packet pkt;
	bool more = rove_rx_next(rx, &pkt);

	while (more) {
		struct rove_rx_batch batch = {
			.rx = rx, .pkt = &pkt, .packets = 1, .bytes = rx->wire_len,
		};

		rx_deliver_batch(&batch);
		more = batch.ended ? batch.has_next : rove_rx_next(rx, &pkt);
	}
}
