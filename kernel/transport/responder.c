// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "proto/psn.h"
#include "transport/execute.h"
#include "transport/recvq.h"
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

static void advance(struct rove_qp *qp, const struct rove_packet *pkt)
{
	struct rove_responder *resp = &qp->resp;
	bool last = pkt->traits & ROVE_IS_LAST;

	if (pkt->traits & ROVE_IS_READ)
		resp->expected_psn += rove_psn_count(pkt->dma_len, qp->mtu);
	else
		resp->expected_psn++;
	resp->message = last ? 0 : pkt->traits & (ROVE_IS_SEND | ROVE_IS_WRITE);
	resp->msn += last;
}

/* UC: a loss or a refusal costs the message that it is in, and the next starts afresh. */
static void receive_unreliable(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
			       const struct rove_packet *pkt, u32 psn)
{
	struct rove_responder *resp = &qp->resp;

	if (psn != resp->expected_psn)
		rove_count(qp->port, ROVE_OUT_OF_SEQUENCE);
	if (psn != resp->expected_psn || (pkt->traits & ROVE_IS_FIRST))
		resp->message = 0;
	resp->expected_psn = psn;

	if (likely(rove_execute(qp, memory, rx, pkt) == ROVE_ACK)) {
		advance(qp, pkt);
		return;
	}

	resp->expected_psn++;
	resp->message = 0;
	if (resp->claimed && resp->recv->status != IB_WC_SUCCESS) {
		rove_qp_fail(qp);
		rove_recvq_fail(qp, resp->recv->status);
	}
}

static void receive_expected(struct rove_qp *qp, struct rove_memory *memory, struct rove_rx *rx,
			     const struct rove_packet *pkt)
{
	struct rove_responder *resp = &qp->resp;
	u32 psn = resp->expected_psn;
	u8 syndrome = rove_execute(qp, memory, rx, pkt);

	resp->nak_sent = syndrome != ROVE_ACK;
	if (unlikely(resp->nak_sent)) {
		rove_replies_acknowledge(qp, syndrome, psn);
		return;
	}

	advance(qp, pkt);
	if (pkt->ack_request && !(pkt->traits & ROVE_NEEDS_REPLY))
		rove_replies_acknowledge(qp, ROVE_ACK, psn);
}

static void receive_duplicate(struct rove_qp *qp, const struct rove_packet *pkt, u32 psn)
{
	struct rove_responder *resp = &qp->resp;

	rove_count(qp->port, ROVE_DUPLICATE_REQUESTS);
	if (pkt->traits & ROVE_NEEDS_REPLY)
		rove_replies_repeat(qp, pkt, psn);
	else if (!resp->ack.pending || resp->ack.syndrome == ROVE_ACK)
		rove_replies_acknowledge(qp, ROVE_ACK, resp->expected_psn - 1);
}

/* The QP is in a state that receives. Run the responder's engine if rove_replies_due(). */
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

	if (qp->service == ROVE_SERVICE_UC) {
		receive_unreliable(qp, memory, rx, pkt, psn);
	} else if (likely(psn == resp->expected_psn)) {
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
