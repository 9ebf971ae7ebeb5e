// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The execute functions return the syndrome that their packet has earned. The
 * checks come in the standard's order: PSN, opcode sequence, opcode support,
 * READ and atomic resources, receive WQE, R_Key, length.
 */
#include "proto/psn.h"
#include "transport/replies.h"
#include "transport/report.h"
#include "transport/responder.h"

/* On the way to RTR, with both locks held. */
void rove_responder_start(struct rove_qp *qp, u32 psn)
{
	struct rove_responder *resp = &qp->resp;

	resp->expected_psn = psn;
	resp->msn = 0;
	resp->message = 0;
	resp->nak_sent = false;
	resp->established = false;
}

static u8 not_ready(struct rove_qp *qp)
{
	rove_count(qp->port, ROVE_OUT_OF_BUFFER);
	return ROVE_CLASS_RNR | qp->min_rnr_timer;
}

static u8 complete_message(struct rove_qp *qp, const struct rove_packet *pkt,
			   enum ib_wc_opcode opcode, u32 length)
{
	struct rove_cqe cqe = { .opcode = opcode, .byte_len = length, .src_qpn = qp->dest_qpn };

	return rove_complete_recv(qp, &cqe, pkt) ? ROVE_ACK : ROVE_NAK_OPERATION;
}

static u8 execute_send(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
		       const struct rove_packet *pkt)
{
	struct rove_recv *recv;

	if (pkt->traits & ROVE_HAS_IETH)
		return ROVE_NAK_INVALID;
	recv = rove_rq_claim(&qp->resp.rq);
	if (!recv)
		return not_ready(qp);
	if (unlikely(recv->status != IB_WC_SUCCESS))
		return ROVE_NAK_OPERATION;

	if (unlikely(pkt->payload_len > recv->capacity - recv->filled)) {
		recv->status = IB_WC_LOC_LEN_ERR;
		return ROVE_NAK_INVALID;
	}
	if (unlikely(!rove_memory_scatter(memory, recv->sges, recv->filled, pkt->payload_len,
					  IB_ACCESS_LOCAL_WRITE, rx))) {
		recv->status = IB_WC_LOC_PROT_ERR;
		return ROVE_NAK_OPERATION;
	}
	recv->filled += pkt->payload_len;

	if (!(pkt->traits & ROVE_IS_LAST))
		return ROVE_ACK;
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

	if (!(qp->access & IB_ACCESS_REMOTE_WRITE))
		return ROVE_NAK_INVALID;
	if ((pkt->traits & ROVE_HAS_IMM) && !rove_rq_claim(&resp->rq))
		return not_ready(qp);

	if (pkt->traits & ROVE_IS_FIRST) {
		u8 syndrome = accept_range(memory, pkt, IB_ACCESS_REMOTE_WRITE, target);

		if (syndrome != ROVE_ACK)
			return syndrome;
		resp->write_len = target->length;
		rove_count(qp->port, ROVE_RX_WRITE_REQUESTS);
	}
	if (pkt->traits & ROVE_IS_LAST ? pkt->payload_len != target->length :
					 pkt->payload_len >= target->length)
		return ROVE_NAK_INVALID;

	if (!rove_memory_scatter(memory, target, 0, pkt->payload_len, IB_ACCESS_REMOTE_WRITE, rx))
		return ROVE_NAK_ACCESS;
	target->addr += pkt->payload_len;
	target->length -= pkt->payload_len;

	if (!(pkt->traits & ROVE_HAS_IMM))
		return ROVE_ACK;
	return complete_message(qp, pkt, IB_WC_RECV_RDMA_WITH_IMM, resp->write_len);
}

static u8 execute_read(struct rove_qp *qp, struct rove_memory *memory,
		       const struct rove_packet *pkt)
{
	struct rove_sge range;
	u8 syndrome;

	if (!(qp->access & IB_ACCESS_REMOTE_READ) || !rove_replies_have_room(qp))
		return ROVE_NAK_INVALID;
	syndrome = accept_range(memory, pkt, IB_ACCESS_REMOTE_READ, &range);
	if (syndrome != ROVE_ACK)
		return syndrome;

	rove_count(qp->port, ROVE_RX_READ_REQUESTS);
	rove_replies_add_read(qp, &range);
	return ROVE_ACK;
}

static u8 execute_atomic(struct rove_qp *qp, struct rove_memory *memory,
			 const struct rove_packet *pkt)
{
	atomic64_t *word;

	if (!(qp->access & IB_ACCESS_REMOTE_ATOMIC) || !rove_replies_have_room(qp) ||
	    !IS_ALIGNED(pkt->addr, sizeof(*word)))
		return ROVE_NAK_INVALID;
	word = rove_memory_atomic(memory, pkt->rkey, pkt->addr);
	if (!word)
		return ROVE_NAK_ACCESS;

	rove_count(qp->port, ROVE_RX_ATOMIC_REQUESTS);
	rove_replies_add_atomic(qp, pkt->opcode == ROVE_OP_FETCH_ADD ?
				    atomic64_fetch_add(pkt->swap_add, word) :
				    atomic64_cmpxchg(word, pkt->compare, pkt->swap_add));
	return ROVE_ACK;
}

static u8 execute(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
		  const struct rove_packet *pkt)
{
	u32 message = qp->resp.message;

	if (unlikely(pkt->traits & ROVE_IS_FIRST ? message : !(pkt->traits & message)) ||
	    unlikely(!rove_payload_fits_mtu(pkt, qp->mtu)))
		return ROVE_NAK_INVALID;

	if (pkt->traits & ROVE_IS_WRITE)
		return execute_write(qp, memory, rx, pkt);
	if (pkt->traits & ROVE_IS_SEND)
		return execute_send(qp, memory, rx, pkt);
	if (pkt->traits & ROVE_IS_READ)
		return execute_read(qp, memory, pkt);
	if (pkt->traits & ROVE_IS_ATOMIC)
		return execute_atomic(qp, memory, pkt);
	return ROVE_NAK_INVALID;
}

static void receive_expected(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
			     const struct rove_packet *pkt)
{
	struct rove_responder *resp = &qp->resp;
	u32 psn = resp->expected_psn;
	u8 syndrome = execute(qp, memory, rx, pkt);
	bool last = pkt->traits & ROVE_IS_LAST;

	resp->nak_sent = syndrome != ROVE_ACK;
	if (unlikely(resp->nak_sent)) {
		rove_replies_acknowledge(qp, syndrome, psn);
		return;
	}

	if (pkt->traits & ROVE_IS_READ)
		resp->expected_psn += rove_psn_count(pkt->dma_len, qp->mtu);
	else
		resp->expected_psn++;
	resp->message = last ? 0 : pkt->traits & (ROVE_IS_SEND | ROVE_IS_WRITE);
	resp->msn += last;
	if (pkt->ack_request && (pkt->traits & (ROVE_IS_SEND | ROVE_IS_WRITE)))
		rove_replies_acknowledge(qp, ROVE_ACK, psn);
}

static void receive_duplicate(struct rove_qp *qp, const struct rove_packet *pkt, u32 psn)
{
	struct rove_responder *resp = &qp->resp;

	rove_count(qp->port, ROVE_DUPLICATE_REQUESTS);
	if (pkt->traits & (ROVE_IS_READ | ROVE_IS_ATOMIC))
		rove_replies_repeat(qp, pkt, psn);
	else if (!resp->ack.pending || resp->ack.syndrome == ROVE_ACK)
		rove_replies_acknowledge(qp, ROVE_ACK, resp->expected_psn - 1);
}

/* The QP is in RTR, RTS or SQD. Run the responder's engine if rove_replies_due(). */
void rove_responder_receive(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
			    const struct rove_packet *pkt)
{
	struct rove_responder *resp = &qp->resp;
	u32 psn = rove_psn_widen(pkt->psn, resp->expected_psn);

	lockdep_assert_held(&resp->lock);

	if (unlikely(resp->refused))
		return;
	if (unlikely(!resp->established)) {
		resp->established = true;
		if (rove_qp_state(qp) == IB_QPS_RTR)
			rove_report_event(qp, IB_EVENT_COMM_EST);
	}

	if (likely(psn == resp->expected_psn)) {
		receive_expected(qp, memory, rx, pkt);
	} else if (rove_psn_before(psn, resp->expected_psn)) {
		receive_duplicate(qp, pkt, psn);
	} else {
		rove_count(qp->port, ROVE_OUT_OF_SEQUENCE);
		if (!resp->nak_sent)
			rove_replies_acknowledge(qp, ROVE_NAK_SEQUENCE, resp->expected_psn);
		resp->nak_sent = true;
	}
}
