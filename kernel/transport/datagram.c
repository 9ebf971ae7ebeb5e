// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <rdma/ib_mad.h>

#include "object/ah.h"
#include "transport/datagram.h"
#include "transport/report.h"
#include "transport/sendq.h"

/* In a request, this bit stands for the QP's own Q_Key. */
#define QKEY_OWN	BIT(31)

static u32 own_qkey(const struct rove_qp *qp)
{
	return qp->qpn == ROVE_GSI_QPN ? IB_QP1_QKEY : qp->qkey;
}

static u32 port_mtu(const struct rove_qp *qp)
{
	return ib_mtu_enum_to_int(READ_ONCE(qp->port->mtu));
}

static enum ib_wc_status load(struct rove_qp *qp, struct rove_memory *memory,
			      struct rove_wqe *wqe, struct rove_train *train)
{
	const struct rove_send_datagram *dest = &wqe->wr.datagram;
	u8 operation = rove_data_opcode(ROVE_OP_SEND_FIRST, true, true,
					wqe->kind.traits & ROVE_HAS_IMM);
	struct rove_flow *flow = &qp->req.sender.flow;
	struct rove_packet pkt;

	if (wqe->status != IB_WC_SUCCESS)
		return wqe->status;
	if (wqe->length > port_mtu(qp))
		return IB_WC_LOC_LEN_ERR;
	if (!rove_ah_copy_path(qp->port, qp->pd, dest->ah, &flow->path))
		return IB_WC_LOC_QP_OP_ERR;
	rove_flow_aim(flow, qp->qpn, dest->qpn & ROVE_QPN_MASK);

	rove_packet_init(&pkt, ROVE_SERVICE_UD | operation, dest->qpn, qp->req.next_psn++,
			 wqe->length);
	rove_sendq_describe(wqe, &pkt);
	pkt.qkey = dest->qkey & QKEY_OWN ? own_qkey(qp) : dest->qkey;
	pkt.src_qpn = qp->qpn;
	rove_sendq_load(memory, wqe, 0, &pkt, train);
	return wqe->status;
}

/* Nothing acknowledges a datagram, so each goes as a single frame and completes at once. */
static enum rove_verdict build(struct rove_qp *qp, struct rove_memory *memory,
			       struct rove_train *train, struct rove_turn *turn)
{
	enum rove_verdict verdict;
	struct rove_wqe *wqe = rove_sendq_fetch(qp, memory, &verdict);
	enum ib_wc_status status;

	if (!wqe)
		return verdict;

	rove_train_open(train, qp->port, &qp->req.sender.flow, 1);
	status = load(qp, memory, wqe, train);
	rove_train_close(train, false);
	rove_turn_charge(turn, 1, train->bytes);

	if (likely(status == IB_WC_SUCCESS))
		rove_complete_send(qp, status);
	else
		rove_fail_send(qp, status);
	return ROVE_MORE;
}

enum rove_verdict rove_datagram_step(struct rove_engine *engine, struct rove_turn *turn)
{
	return rove_sendq_step(engine, turn, build);
}

static bool place(struct rove_memory *memory, const struct rove_recv *recv, struct rove_rx *rx,
		  const struct rove_packet *pkt)
{
	union rdma_network_hdr grh;

	rove_rx_grh(rx, &grh);
	return rove_memory_store(memory, recv->sges, &grh, sizeof(grh)) &&
	       rove_memory_scatter(memory, recv->sges, sizeof(grh), pkt->payload_len,
				   IB_ACCESS_LOCAL_WRITE, rx);
}

/* Under the responder's lock, in a state that receives. */
void rove_datagram_receive(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
			   const struct rove_packet *pkt)
{
	u16 vlan_id = rx->source->vlan_id;
	struct rove_cqe cqe = {
		.opcode = IB_WC_RECV,
		.byte_len = sizeof(struct ib_grh) + pkt->payload_len,
		.src_qpn = pkt->src_qpn,
		.flags = ROVE_CQE_GRH | (ipv6_addr_v4mapped(&rx->remote) ? ROVE_CQE_IPV4 : 0) |
			 (vlan_id != ROVE_NO_VLAN ? ROVE_CQE_VLAN : 0),
		.vlan_id = vlan_id,
	};
	struct rove_recv *recv;

	if (pkt->qkey != own_qkey(qp)) {
		rove_count(qp->port, ROVE_RX_BAD_QKEY);
		return;
	}
	/* The MAD layer never reposts a receive that fails, so none may. */
	if (qp->qpn == ROVE_GSI_QPN ? pkt->payload_len != IB_MGMT_MAD_SIZE :
				      pkt->payload_len > port_mtu(qp)) {
		rove_count(qp->port, ROVE_RX_MALFORMED);
		return;
	}
	recv = rove_rq_claim(&qp->resp.rq);
	if (!recv) {
		rove_count(qp->port, ROVE_OUT_OF_BUFFER);
		return;
	}

	if (recv->status == IB_WC_SUCCESS && cqe.byte_len > recv->capacity) {
		/* Anyone can send a long datagram, so this does not fail the QP. */
		rove_fail_recv(qp, IB_WC_LOC_LEN_ERR);
	} else if (recv->status == IB_WC_SUCCESS && place(memory, recv, rx, pkt)) {
		rove_complete_recv(qp, &cqe, pkt);
	} else {
		rove_qp_fail(qp);
		rove_fail_recv(qp, recv->status ?: IB_WC_LOC_PROT_ERR);
	}
}
