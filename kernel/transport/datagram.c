// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <rdma/ib_mad.h>

#include "object/ah.h"
#include "transport/datagram.h"
#include "transport/recvq.h"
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

/* Return: as rove_sendq_load(). Every error but -EAGAIN leaves a bad status. */
static int load(struct rove_qp *qp, struct rove_memory *memory, struct rove_wqe *wqe,
		struct rove_train *train)
{
	const struct rove_send_datagram *dest = &wqe->wr.datagram;
	u8 opcode = ROVE_SERVICE_UD | rove_data_operation(wqe->kind.traits, true, true);
	struct rove_flow *flow = &qp->req.sender.flow;
	struct rove_packet pkt;

	if (wqe->status == IB_WC_SUCCESS && wqe->length > port_mtu(qp))
		wqe->status = IB_WC_LOC_LEN_ERR;
	if (wqe->status == IB_WC_SUCCESS &&
	    !rove_ah_copy_path(qp->port, qp->pd, dest->ah, &flow->path))
		wqe->status = IB_WC_LOC_QP_OP_ERR;
	if (wqe->status != IB_WC_SUCCESS)
		return -EINVAL;
	rove_flow_aim(flow, qp->qpn, dest->qpn & ROVE_QPN_MASK);
	train->class = rove_class_of(&qp->port->settings, &flow->path);

	rove_packet_init(&pkt, opcode, dest->qpn, qp->req.rec.next_psn++, wqe->length);
	rove_sendq_describe(wqe, &pkt);
	pkt.qkey = dest->qkey & QKEY_OWN ? own_qkey(qp) : dest->qkey;
	pkt.src_qpn = qp->qpn;
	return rove_sendq_load(memory, wqe, 0, &pkt, train);
}

/* Nothing acknowledges a datagram, so each goes as a single frame and completes at once. */
static enum rove_verdict build(struct rove_qp *qp, struct rove_memory *memory,
			       struct rove_train *train, struct rove_turn *turn)
{
	struct rove_sender *sender = &qp->req.sender;
	enum rove_verdict verdict;
	struct rove_wqe *wqe;
	int err;

	wqe = rove_sq_oldest(&qp->req.sq) ?: rove_sendq_fetch(qp, memory, &verdict);
	if (!wqe)
		return verdict;
	if (!rove_throttle_admit(&sender->throttle, qp, &sender->flow, turn))
		return ROVE_BLOCKED;

	rove_train_open(train, &sender->flow, rove_qp_counters(qp), (struct rove_class){}, 1);
	train->throttled = true;
	err = load(qp, memory, wqe, train);
	rove_train_close(train, false);
	rove_turn_charge(turn, 1, train->bytes);

	if (unlikely(err == -EAGAIN))
		return ROVE_BLOCKED;
	if (unlikely(err))
		rove_fail_send(qp, wqe->status);
	else
		rove_complete_send(qp, IB_WC_SUCCESS);
	return ROVE_MORE;
}

enum rove_verdict rove_datagram_step(struct rove_engine *engine, struct rove_turn *turn)
{
	return rove_sendq_step(engine, turn, build);
}

static int place(struct rove_memory *memory, const struct rove_recv *recv, struct rove_rx *rx,
		 const struct rove_packet *pkt)
{
	union rdma_network_hdr grh;

	if (recv->status != IB_WC_SUCCESS)
		return -EINVAL;
	if (sizeof(grh) + pkt->payload_len > recv->capacity)
		return -EMSGSIZE;

	rove_rx_grh(rx, &grh);
	return rove_memory_store(memory, recv->sges, &grh, sizeof(grh)) ?:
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
		rove_qp_count(qp, ROVE_RX_BAD_QKEY);
		return;
	}
	/* The MAD layer never reposts a receive that fails, so none may. */
	if (qp->qpn == ROVE_GSI_QPN ? pkt->payload_len != IB_MGMT_MAD_SIZE :
				      pkt->payload_len > port_mtu(qp)) {
		rove_qp_count(qp, ROVE_RX_MALFORMED);
		return;
	}
	recv = rove_recvq_claim(qp);
	if (!recv) {
		rove_qp_count(qp, ROVE_OUT_OF_BUFFER);
		return;
	}

	if (qp->srq)
		memory->pd = qp->srq->pd;
	switch (place(memory, recv, rx, pkt)) {
	case 0:
		rove_recvq_complete(qp, &cqe, pkt);
		break;
	case -EAGAIN:
		/* This datagram is lost, and the next gets the same buffer. */
		rove_qp_count(qp, ROVE_OUT_OF_BUFFER);
		break;
	case -EMSGSIZE:
		/* Anyone can send a long datagram, so this does not fail the QP. */
		rove_recvq_fail(qp, IB_WC_LOC_LEN_ERR);
		break;
	default:
		rove_qp_fail(qp);
		rove_recvq_fail(qp, recv->status ?: IB_WC_LOC_PROT_ERR);
	}
}
