// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "compat/compiler.h"
#include "transport/execute.h"
#include "transport/hold.h"
#include "transport/recvq.h"
#include "transport/replies.h"
#include "transport/report.h"
#include "transport/responder.h"

/* On the way to RTR, with both locks held. */
void rove_responder_start(struct rove_qp *qp, u32 psn)
{
	struct rove_responder *resp = &qp->resp;

	rove_sequence_start(&resp->seq, psn);
	resp->msn = 0;
	resp->message = 0;
	resp->hold_closed = false;
	resp->notifier = (struct rove_notifier){};
	resp->established = false;
}

static void advance(struct rove_qp *qp, const struct rove_packet *pkt)
{
	struct rove_responder *resp = &qp->resp;
	bool last = pkt->traits & ROVE_IS_LAST;

	if (pkt->traits & ROVE_IS_READ)
		resp->seq.expected_psn += rove_psn_count(pkt->dma_len, qp->mtu);
	else
		resp->seq.expected_psn++;
	resp->message = last ? 0 : pkt->traits & (ROVE_IS_SEND | ROVE_IS_WRITE);
	resp->msn += last;
}

/* UC: a loss or a refusal costs the message that it is in, and the next starts afresh. */
static void receive_unreliable(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
			       const struct rove_packet *pkt, u32 psn)
{
	struct rove_responder *resp = &qp->resp;

	if (psn != resp->seq.expected_psn)
		rove_qp_count(qp, ROVE_OUT_OF_SEQUENCE);
	if (psn != resp->seq.expected_psn || (pkt->traits & ROVE_IS_FIRST))
		resp->message = 0;
	resp->seq.expected_psn = psn;

	if (likely(rove_execute(qp, memory, rx, pkt) == ROVE_ACK)) {
		advance(qp, pkt);
		return;
	}

	resp->seq.expected_psn++;
	resp->message = 0;
	if (resp->claimed && resp->recv->status != IB_WC_SUCCESS) {
		rove_qp_fail(qp);
		rove_recvq_fail(qp, resp->recv->status);
	}
}

static void answer(struct rove_qp *qp, enum rove_answer how, u32 psn)
{
	u32 expected_psn = qp->resp.seq.expected_psn;

	if (how == ROVE_NAK_HOLE)
		rove_replies_acknowledge(qp, ROVE_NAK_SEQUENCE, expected_psn);
	else if (how != ROVE_SAY_NOTHING)
		rove_replies_acknowledge(qp, ROVE_ACK, how == ROVE_ACK_IT ? psn : expected_psn - 1);
}

/* For the packet at expected_psn. Return: false if it has been refused, with a NAK. */
static bool execute(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
		    const struct rove_packet *pkt)
{
	struct rove_responder *resp = &qp->resp;
	u8 syndrome = rove_execute(qp, memory, rx, pkt);

	resp->seq.nak_sent = syndrome != ROVE_ACK;
	if (unlikely(resp->seq.nak_sent)) {
		rove_replies_acknowledge(qp, syndrome, resp->seq.expected_psn);
		rove_hold_close(qp);
		return false;
	}
	resp->hold_closed = false;
	advance(qp, pkt);
	return true;
}

/* Return: false if one of them has been refused. */
static noinline_for_stack bool execute_held(struct rove_qp *qp, struct rove_memory *memory)
{
	struct rove_rx rx __uninitialized;
	struct rove_held_packet *packet;
	bool accepted = true;

	while (accepted && rove_qp_receives(qp) && (packet = rove_hold_next(qp))) {
		rove_rx_replay(&rx, packet->payload, packet->pkt.payload_len);
		memory->pd = qp->pd;
		accepted = execute(qp, memory, &rx, &packet->pkt);
		rove_rx_rest(&rx);
		rove_hold_free(qp, packet);
	}
	return accepted;
}

static void receive_expected(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
			     const struct rove_packet *pkt)
{
	bool asks = pkt->ack_request && !(pkt->traits & ROVE_NEEDS_REPLY);
	struct rove_sequence *seq = &qp->resp.seq;
	u32 psn = seq->expected_psn;
	u32 end_psn;

	if (unlikely(!execute(qp, memory, rx, pkt)))
		return;
	if (likely(!seq->has_gap)) {
		if (asks)
			rove_replies_acknowledge(qp, ROVE_ACK, psn);
		return;
	}

	end_psn = seq->expected_psn;
	rove_rx_rest(rx);
	if (execute_held(qp, memory))
		answer(qp, rove_sequence_on_filled(seq, psn, end_psn, asks), psn);
}

/* Its answer must not replace a NAK, or an ACK that says more. */
static void receive_duplicate(struct rove_qp *qp, const struct rove_packet *pkt, u32 psn)
{
	struct rove_responder *resp = &qp->resp;
	enum rove_answer how;

	rove_qp_count(qp, ROVE_DUPLICATE_REQUESTS);
	if (pkt->traits & ROVE_NEEDS_REPLY) {
		rove_replies_repeat(qp, pkt, psn);
		return;
	}
	how = rove_sequence_on_duplicate(&resp->seq, psn, pkt->ack_request);
	if (!resp->ack.pending || (resp->ack.syndrome == ROVE_ACK &&
				   (how == ROVE_ACK_ALL || rove_psn_before(resp->ack.psn, psn))))
		answer(qp, how, psn);
}

/* The QP is in a state that receives. Run the responder's engine if rove_replies_due(). */
void rove_responder_receive(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
			    const struct rove_packet *pkt)
{
	struct rove_responder *resp = &qp->resp;
	u32 psn = rove_psn_widen(pkt->psn, resp->seq.expected_psn);

	lockdep_assert_held(&resp->lock);

	if (unlikely(resp->refused))
		return;
	if (unlikely(!resp->established)) {
		resp->established = true;
		if (rove_qp_state(qp) == IB_QPS_RTR)
			rove_report_event(qp, IB_EVENT_COMM_EST);
	}

	if (qp->service == ROVE_SERVICE_UC) {
		receive_unreliable(qp, memory, rx, pkt, psn);
	} else if (likely(psn == resp->seq.expected_psn)) {
		receive_expected(qp, memory, rx, pkt);
	} else if (rove_psn_before(psn, resp->seq.expected_psn)) {
		receive_duplicate(qp, pkt, psn);
	} else {
		rove_qp_count(qp, ROVE_OUT_OF_SEQUENCE);
		rove_hold_keep(qp, rx, pkt, psn);
		answer(qp, rove_sequence_on_early(&resp->seq, psn), psn);
	}
}
