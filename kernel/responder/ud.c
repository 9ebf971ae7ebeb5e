// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Receives datagrams, QP1's too. They have no PSN to check, and get no answer. */
#include "responder/recvq.h"
#include "responder/ud.h"

static void resp_find_origin(const struct rove_rx *rx, struct rove_origin *origin)
{
	static_assert(sizeof(origin->grh) == sizeof(union rdma_network_hdr));
	rove_rx_grh(rx, (union rdma_network_hdr *)origin->grh);
	origin->vlan_id = rx->gid->vlan_id;
	origin->cqe_flags = ROVE_CQE_GRH | (origin->vlan_id != ROVE_NO_VLAN ? ROVE_CQE_VLAN : 0) |
			    (rove_frame_is_ipv4(rx->skb) ? ROVE_CQE_IPV4 : 0) |
			    (rove_frame_is_v1(rx->skb) ? ROVE_CQE_V1 : 0);
}

/* A UD receive buffer begins with the 40 bytes of the GRH, which for RoCEv2 is the IP header. */
static enum rove_reason resp_place_datagram(struct rove_mem *mem, const struct rove_recv *recv,
					    struct rove_rx *rx, const struct rove_packet *pkt,
					    const struct rove_origin *origin)
{
	return recv->error ?: rove_mem_store(mem, recv->sges, origin->grh, sizeof(origin->grh)) ?:
	       rove_mem_scatter(mem, recv->sges, sizeof(origin->grh), pkt->payload_len,
				IB_ACCESS_LOCAL_WRITE, rx);
}

static void resp_complete_datagram(struct rove_responder *resp, const struct rove_packet *pkt,
				   const struct rove_origin *origin)
{
	struct rove_cqe cqe = {
		.opcode = IB_WC_RECV,
		.byte_len = sizeof(struct ib_grh) + pkt->payload_len,
		.src_qpn = pkt->src_qpn,
		.flags = origin->cqe_flags,
		.vlan_id = origin->vlan_id,
	};

	if (unlikely(rove_resp_complete_recv(resp, &cqe, pkt)))
		rove_resp_fail_on_bad_recv(resp);
}

/* ib_core gives each receive of QP1 one SGE, whose address is a kernel address. */
static bool resp_rules_admit(const struct rove_responder *resp, const struct rove_rx *rx)
{
	void *buffer = (void *)(uintptr_t)resp->recv->sges[0].addr;

	return !rove_rules_in_use(&resp->conn->port->rules) || resp->conn->qpn != ROVE_GSI_QPN ||
	       rove_rules_admit_mad(resp->conn->port, &rx->remote, buffer + sizeof(struct ib_grh));
}

static noinline void resp_drop_datagram(struct rove_responder *resp, const struct rove_rx *rx,
					const struct rove_packet *pkt, enum rove_reason reason)
{
	const struct rove_conn *conn = resp->conn;
	struct rove_owner owner = conn->owner;

	owner.peer = &rx->remote;
	if (reason == ROVE_ERR_QKEY) {
		rove_conn_count(conn, ROVE_RX_BAD_QKEY);
		rove_why(&owner, reason, "a datagram from {peer} has Q_Key %#x, and not %#x",
			 pkt->qkey, rove_conn_ud_qkey(conn));
	} else if (reason == ROVE_ERR_PATH_MTU) {
		rove_conn_count(conn, ROVE_RX_MALFORMED);
		rove_why(&owner, reason, "a datagram from {peer} cannot have %u bytes",
			 pkt->payload_len);
	} else if (reason == ROVE_ERR_RECV_TOO_SHORT) {
		rove_conn_count(conn, ROVE_RECV_LENGTH_ERRORS);
		rove_why(&owner, reason,
			 "a datagram from {peer} needs 40 + %u bytes, and receive %llu takes %u",
			 pkt->payload_len, rove_resp_shown_id(resp), resp->recv->capacity);
	} else {
		rove_conn_count(conn, ROVE_OUT_OF_BUFFER);
		rove_why(&owner, ROVE_ERR_NO_RECV_WQE,
			 "a datagram from {peer} has found no receive ready, and is lost");
	}
}

/* Return: false if it is to be tried again after a page fault. */
bool rove_resp_try_datagram(struct rove_responder *resp, struct rove_mem *mem, struct rove_rx *rx,
			    const struct rove_packet *pkt, const struct rove_origin *origin)
{
	const struct rove_conn *conn = resp->conn;
	enum rove_reason reason;

	if (pkt->qkey != rove_conn_ud_qkey(conn)) {
		resp_drop_datagram(resp, rx, pkt, ROVE_ERR_QKEY);
		return true;
	}
	if (conn->qpn == ROVE_GSI_QPN ? pkt->payload_len != IB_MGMT_MAD_SIZE :
					pkt->payload_len > rove_conn_ud_mtu(conn)) {
		resp_drop_datagram(resp, rx, pkt, ROVE_ERR_PATH_MTU);
		return true;
	}

	if (conn->srq)
		mem->pd = conn->srq->pd;
	reason = rove_resp_take_recv(resp, sizeof(struct ib_grh) + pkt->payload_len);
	if (unlikely(conn->strict) && !reason)
		rove_resp_watch_recv(resp);
	reason = reason ?: resp_place_datagram(mem, resp->recv, rx, pkt, origin);
	switch (reason) {
	case ROVE_OK:
		if (resp_rules_admit(resp, rx))
			resp_complete_datagram(resp, pkt, origin);
		break;
	case ROVE_ERR_PAGE_FAULT:
		return false;
	case ROVE_ERR_NO_RECV_WQE:
	case ROVE_ERR_RECV_TOO_SHORT:
		/* The next one gets the same buffer: anyone can send one that is too long. */
		resp_drop_datagram(resp, rx, pkt, reason);
		break;
	default:
		resp->recv->error = reason;
		rove_resp_fail_on_bad_recv(resp);
	}
	return true;
}

void rove_resp_rcv_datagram(struct rove_responder *resp, struct rove_mem *mem, struct rove_rx *rx,
			    const struct rove_packet *pkt)
{
	struct rove_ooo_packet *packet;
	struct rove_origin origin;

	resp_find_origin(rx, &origin);
	if (likely(!resp->ooo.count && rove_resp_try_datagram(resp, mem, rx, pkt, &origin)))
		return;
	packet = rove_ooo_append(&resp->ooo, rx, pkt);
	if (!packet) {
		resp_drop_datagram(resp, rx, pkt, ROVE_ERR_NO_RECV_WQE);
		return;
	}
	packet->origin = origin;
	packet->remote = rx->remote;
}
