// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The one place that decides whether a connected QP's requester may send. A step asks once, when
 * it has its first packet ready. The answer is a number of PSNs, or else the reason for none:
 *
 *	ROVE_HOLD_	the QP waits for			and is woken by
 *	STATE		an RNR delay, a page, or the one	its timer, the fault, or the ACK
 *			packet that it may have in flight
 *	SENDER		this host's queues, or DCQCN's rate	freed skbs, or a timer
 *	PEER		the peer to show whether it keeps	the ACK for the repair
 *			packets that came after a loss
 *	SPAN		fewer PSNs in flight than a QP can have	an ACK
 *	CWND		the peer's congestion window		an ACK, or its turn in a queue
 *
 * A repair takes the place of a packet that has left the network, so only the sender holds it.
 * But the probes of a silent QP wait their turn, as a thousand QPs may be probing.
 */
#include "requester/congestion.h"
#include "requester/gate.h"

static u32 gate_hold(struct rove_requester *req, enum rove_hold hold)
{
	req->gate.hold = hold;
	return 0;
}

static u32 gate_pipe(const struct rove_requester *req)
{
	return rove_recovery_pipe(&req->rec, rove_cwnd_size(&req->cwnd));
}

static u32 gate_cwnd(struct rove_requester *req, u32 pipe, u32 psns, struct rove_step *step)
{
	struct rove_recovery *rec = &req->rec;
	u32 granted = rove_cwnd_take(&req->cwnd, pipe, psns, step);

	/* Packets without AckReq draw no answer, so one with it must be allowed to follow them. */
	if (unlikely(!granted) && rove_recovery_in_flight(rec) && !rove_recovery_ack_due(rec))
		return 1;
	return granted ?: gate_hold(req, ROVE_HOLD_CWND);
}

static u32 gate_new_packets(struct rove_requester *req, u32 psns, struct rove_step *step)
{
	struct rove_recovery *rec = &req->rec;
	u32 in_flight = rove_recovery_in_flight(rec);
	u32 span = req->gate.max_span - min(in_flight, req->gate.max_span);

	switch (req->state) {
	case ROVE_REQ_TIMED_OUT:
		return in_flight ? gate_hold(req, ROVE_HOLD_STATE) : 1;
	case ROVE_REQ_RNR_RETRY:
		if (in_flight)
			return gate_hold(req, ROVE_HOLD_STATE);
		return min(gate_cwnd(req, 0, psns, step), 1U);
	default:
		break;
	}
	if (unlikely(rove_recovery_may_go_back(rec)))
		return gate_hold(req, ROVE_HOLD_PEER);
	if (unlikely(psns > span))
		return gate_hold(req, ROVE_HOLD_SPAN);
	return min(span, gate_cwnd(req, gate_pipe(req), psns, step));
}

/*
 * An ACK is asked for twice in a window. A path that loses packets needs more, as ACKs get lost
 * too, and as each ACK releases a burst into a queue that may be full.
 */
static u32 gate_ackreq_every(const struct rove_requester *req)
{
	if (unlikely(rove_cwnd_is_paced(&req->cwnd)))
		return rove_cwnd_quantum(&req->cwnd) / 2;
	return min(rove_cwnd_size(&req->cwnd) / (req->rec.loss_ns ? 16 : 2), 64U);
}

/*
 * The step's first packet is ready, and takes @psns, which is more than one only for a READ.
 * Return: how many PSNs the step may send. Unless this is 0, that packet may go.
 */
u32 rove_req_gate(struct rove_requester *req, u32 psns, bool is_repair, struct rove_step *step)
{
	struct rove_gate *gate = &req->gate;
	u32 quota, granted;

	lockdep_assert_held(&req->lock);

	if (unlikely(req->state == ROVE_REQ_PAGE_WAIT) && !rove_fault_is_busy(&req->fault))
		req->state = ROVE_REQ_OPEN;
	if (unlikely(req->state == ROVE_REQ_RNR_WAIT || req->state == ROVE_REQ_PAGE_WAIT))
		return gate_hold(req, ROVE_HOLD_STATE);
	quota = rove_sender_quota(&req->sender, step);
	if (unlikely(!quota))
		return gate_hold(req, ROVE_HOLD_SENDER);
	if (req->conn->service == ROVE_SERVICE_UC)
		return gate->granted = quota;

	rove_req_note_cuts(req);
	if (likely(!is_repair))
		granted = gate_new_packets(req, psns, step);
	else if (req->rec.probes && rove_cwnd_is_silent(&req->cwnd))
		granted = gate_cwnd(req, 0, psns, step);
	else
		granted = ROVE_MAX_IN_FLIGHT;

	/* The first packet to a peer is the one that can time the path without a queue. */
	gate->begins_with_ackreq = !rove_cwnd_rtt_ns(&req->cwnd) &&
				   !rove_recovery_in_flight(&req->rec);
	/* Others may be waiting for this QP's ACK, or it is about to pause. */
	gate->ends_with_ackreq = quota < granted || !rove_cwnd_is_free(&req->cwnd) ||
				 rove_cwnd_others(&req->cwnd);
	gate->ackreq_every = gate_ackreq_every(req);
	gate->may_time = !req->rec.rtt.latest_ns ||
			 rove_cwnd_wants_sample(&req->cwnd, rove_recovery_in_flight(&req->rec),
						step->now_ns);
	return gate->granted = min(granted, quota);
}

/* Ends a reliable QP's step, and charges what it now has in flight to the peer's window. */
void rove_req_close_gate(struct rove_requester *req, enum rove_task_status status,
			 struct rove_step *step)
{
	bool goes_on = req->cwnd.waits ? req->gate.hold == ROVE_HOLD_CWND :
					 status == ROVE_TASK_MORE;

	if (status == ROVE_TASK_IDLE && !rove_sq_oldest(&req->sq))
		rove_cwnd_go_idle(&req->cwnd, step);
	else
		rove_cwnd_charge(&req->cwnd, gate_pipe(req), req->gate.used, goes_on, step);
}
