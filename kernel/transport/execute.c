// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Each function returns the syndrome that its packet has earned. After an RNR
 * NAK the same packet can be executed again. The checks come in the standard's
 * order: opcode sequence, opcode support, READ and atomic resources, receive
 * WQE, R_Key, length.
 */
#include "transport/execute.h"
#include "transport/recvq.h"
#include "transport/replies.h"

/* 1.28 ms. The QP's own timer is chosen for the program's pace, not a page fault's. */
#define RNR_PAGE_FAULT	(ROVE_CLASS_RNR | 14)

static u8 not_ready(struct rove_qp *qp)
{
	rove_qp_count(qp, ROVE_OUT_OF_BUFFER);
	return ROVE_CLASS_RNR | qp->min_rnr_timer;
}

static u8 syndrome_of_access(int err)
{
	return err == -EAGAIN ? RNR_PAGE_FAULT : ROVE_NAK_ACCESS;
}

static u8 complete_message(struct rove_qp *qp, const struct rove_packet *pkt,
			   enum ib_wc_opcode opcode, u32 length)
{
	struct rove_cqe cqe = { .opcode = opcode, .byte_len = length, .src_qpn = qp->dest_qpn };

	return rove_recvq_complete(qp, &cqe, pkt) ? ROVE_ACK : ROVE_NAK_OPERATION;
}

static u8 refuse_send(struct rove_recv *recv, enum ib_wc_status status, u8 syndrome)
{
	recv->status = status;
	return syndrome;
}

static u8 execute_send(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
		       const struct rove_packet *pkt)
{
	struct rove_recv *recv = rove_recvq_claim(qp);
	const struct ib_pd *key_pd = memory->pd;
	int err;

	if (!recv)
		return not_ready(qp);
	if (unlikely(recv->status != IB_WC_SUCCESS))
		return ROVE_NAK_OPERATION;
	/* On UC, a message that was cut short has left this request half filled. */
	if (pkt->traits & ROVE_IS_FIRST)
		recv->filled = 0;
	if (unlikely(pkt->payload_len > recv->capacity - recv->filled))
		return refuse_send(recv, IB_WC_LOC_LEN_ERR, ROVE_NAK_INVALID);

	if (qp->srq)
		memory->pd = qp->srq->pd;
	err = rove_memory_scatter(memory, recv->sges, recv->filled, pkt->payload_len,
				  IB_ACCESS_LOCAL_WRITE, rx);
	if (unlikely(err == -EAGAIN))
		return RNR_PAGE_FAULT;
	if (unlikely(err))
		return refuse_send(recv, IB_WC_LOC_PROT_ERR, ROVE_NAK_OPERATION);
	recv->filled += pkt->payload_len;
	if (!(pkt->traits & ROVE_IS_LAST))
		return ROVE_ACK;

	if ((pkt->traits & ROVE_HAS_IETH) &&
	    !rove_key_invalidate(qp->port, key_pd, pkt->invalidate_key, qp->qpn))
		return refuse_send(recv, IB_WC_LOC_ACCESS_ERR, ROVE_NAK_ACCESS);
	return complete_message(qp, pkt, IB_WC_RECV, recv->filled);
}

/* Checks the whole of an RETH's range, so that a refused request touches nothing. */
static u8 accept_range(struct rove_memory *memory, const struct rove_packet *pkt, u32 access,
		       struct rove_sge *range)
{
	*range = (struct rove_sge){ .addr = pkt->addr, .length = pkt->dma_len, .key = pkt->rkey };
	if (!rove_memory_check(memory, range, range->length, access))
		return ROVE_NAK_ACCESS;
	return range->length > ROVE_MAX_MESSAGE ? ROVE_NAK_INVALID : ROVE_ACK;
}

static u8 execute_write(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
			const struct rove_packet *pkt)
{
	struct rove_responder *resp = &qp->resp;
	struct rove_sge *target = &resp->write;
	int err;

	if (!(qp->access & IB_ACCESS_REMOTE_WRITE))
		return ROVE_NAK_INVALID;
	if ((pkt->traits & ROVE_HAS_IMM) && !rove_recvq_claim(qp))
		return not_ready(qp);

	if (pkt->traits & ROVE_IS_FIRST) {
		u8 syndrome = accept_range(memory, pkt, IB_ACCESS_REMOTE_WRITE, target);

		if (syndrome != ROVE_ACK)
			return syndrome;
		resp->write_len = target->length;
	}
	if (pkt->traits & ROVE_IS_LAST ? pkt->payload_len != target->length :
					 pkt->payload_len >= target->length)
		return ROVE_NAK_INVALID;

	err = rove_memory_scatter(memory, target, 0, pkt->payload_len, IB_ACCESS_REMOTE_WRITE, rx);
	if (unlikely(err))
		return syndrome_of_access(err);
	target->addr += pkt->payload_len;
	target->length -= pkt->payload_len;

	if (pkt->traits & ROVE_IS_FIRST)
		rove_qp_count(qp, ROVE_RX_WRITE_REQUESTS);
	if (!(pkt->traits & ROVE_HAS_IMM))
		return ROVE_ACK;
	return complete_message(qp, pkt, IB_WC_RECV_RDMA_WITH_IMM, resp->write_len);
}

static u8 execute_read(struct rove_qp *qp, struct rove_memory *memory,
		       const struct rove_packet *pkt)
{
	struct rove_sge range;
	u8 syndrome;

	if (!(qp->access & IB_ACCESS_REMOTE_READ))
		return ROVE_NAK_INVALID;
	syndrome = accept_range(memory, pkt, IB_ACCESS_REMOTE_READ, &range);
	if (syndrome != ROVE_ACK)
		return syndrome;

	rove_qp_count(qp, ROVE_RX_READ_REQUESTS);
	rove_replies_add_read(qp, memory->pd, &range);
	return ROVE_ACK;
}

static u8 execute_atomic(struct rove_qp *qp, struct rove_memory *memory,
			 const struct rove_packet *pkt)
{
	u64 original;
	int err;

	if (!(qp->access & IB_ACCESS_REMOTE_ATOMIC) || !IS_ALIGNED(pkt->addr, sizeof(original)))
		return ROVE_NAK_INVALID;
	err = rove_memory_atomic(memory, pkt, &original);
	if (err)
		return syndrome_of_access(err);

	rove_qp_count(qp, ROVE_RX_ATOMIC_REQUESTS);
	rove_replies_add_atomic(qp, original);
	return ROVE_ACK;
}

static u8 confirm(struct rove_qp *qp)
{
	rove_replies_add_read(qp, NULL, &(struct rove_sge){});
	return ROVE_ACK;
}

static u8 execute_atomic_write(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
			       const struct rove_packet *pkt)
{
	u64 value;
	int err;

	if (!(qp->access & IB_ACCESS_REMOTE_WRITE) || !IS_ALIGNED(pkt->addr, sizeof(value)) ||
	    pkt->payload_len != sizeof(value) || pkt->dma_len != sizeof(value))
		return ROVE_NAK_INVALID;
	rove_rx_read(rx, &value, sizeof(value));
	err = rove_memory_atomic(memory, pkt, &value);
	return err ? syndrome_of_access(err) : confirm(qp);
}

/* No key can have the right to a persistent flush, as rove does not offer one. */
static u8 execute_flush(struct rove_qp *qp, struct rove_memory *memory,
			const struct rove_packet *pkt)
{
	struct rove_sge range = { pkt->addr, pkt->dma_len, pkt->rkey };

	if (!pkt->placement || pkt->selectivity > ROVE_SELECT_WHOLE_MR)
		return ROVE_NAK_INVALID;
	if (pkt->selectivity == ROVE_SELECT_WHOLE_MR)
		range.length = 0;
	if (pkt->placement != ROVE_PLACEMENT_GLOBAL ||
	    !rove_memory_check_key(memory, range.key, ROVE_ACCESS_FLUSH) ||
	    !rove_memory_check(memory, &range, range.length, ROVE_ACCESS_FLUSH))
		return ROVE_NAK_ACCESS;

	/* Pairs with any reader that hears of the reply: all earlier WRITEs are visible. */
	smp_mb();
	return confirm(qp);
}

/* On XRC each packet names an SRQ, whose PD its keys must be in. A message keeps to one. */
static bool enter_srq(struct rove_qp *qp, struct rove_memory *memory, const struct rove_packet *pkt)
{
	struct rove_responder *resp = &qp->resp;
	const struct rove_srq *srq = rove_srq_find(qp->port, qp->xrcd, pkt->srqn);

	if (!srq || ((resp->message || resp->claimed) && pkt->srqn != resp->srqn))
		return false;
	resp->srqn = pkt->srqn;
	memory->pd = srq->pd;
	return true;
}

u8 rove_execute(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
		const struct rove_packet *pkt)
{
	u32 message = qp->resp.message;

	if (unlikely(pkt->traits & ROVE_IS_FIRST ? message : !(pkt->traits & message)) ||
	    unlikely(!rove_payload_fits_mtu(pkt, qp->mtu)))
		return ROVE_NAK_INVALID;
	if (qp->xrcd && !enter_srq(qp, memory, pkt))
		return ROVE_NAK_INVALID_XRC;

	if (pkt->traits & ROVE_IS_WRITE)
		return execute_write(qp, memory, rx, pkt);
	if (pkt->traits & ROVE_IS_SEND)
		return execute_send(qp, memory, rx, pkt);

	if (!rove_replies_have_room(qp))
		return ROVE_NAK_INVALID;
	if (pkt->traits & ROVE_IS_READ)
		return execute_read(qp, memory, pkt);
	if (pkt->traits & ROVE_IS_ATOMIC)
		return execute_atomic(qp, memory, pkt);
	if (pkt->traits & ROVE_HAS_FETH)
		return execute_flush(qp, memory, pkt);
	return execute_atomic_write(qp, memory, rx, pkt);
}
