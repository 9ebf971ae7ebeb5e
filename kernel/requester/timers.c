// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The requester's deadlines, which share the one timer of its task:
 *
 *	ROVE_TIMER_	runs while				and at its end
 *	REORDER		responses wait for an earlier one	that one counts as lost
 *	RNR		the state is RNR_WAIT			one packet is sent again
 *	ACK		an answer is due, or the QP is held	go back N, at the cost of a retry
 *			up by this host or by the window
 *	SILENCE		packets are charged to the window	the window stops waiting for them
 *	PROBE		an answer is due			the oldest packet is sent again
 *
 * A deadline of 0 is a timer that is not running. An ACK for anything new stops them all, and the
 * task starts those that are still needed before it next sleeps.
 */
#include "requester/input.h"
#include "requester/retransmit.h"
#include "requester/timers.h"

static bool timer_expired(struct rove_requester *req, enum rove_req_timer timer, u64 now_ns)
{
	/* 0 wraps round to the end of time. */
	if (likely(req->deadlines[timer] - 1 >= now_ns))
		return false;
	req->deadlines[timer] = 0;
	return true;
}

/* Return: false if the QP may have failed, so that this step must send nothing. */
bool rove_req_check_timers(struct rove_requester *req, struct rove_mem *mem, u64 now_ns)
{
	lockdep_assert_held(&req->lock);

	if (timer_expired(req, ROVE_TIMER_REORDER, now_ns)) {
		rove_req_rcv_queued(req, mem);
		return false;
	}
	if (timer_expired(req, ROVE_TIMER_RNR, now_ns))
		req->state = ROVE_REQ_RNR_RETRY;
	if (timer_expired(req, ROVE_TIMER_SILENCE, now_ns))
		rove_cwnd_on_silence(&req->cwnd, now_ns);
	if (timer_expired(req, ROVE_TIMER_ACK, now_ns)) {
		rove_req_on_ack_timeout(req, now_ns);
		return false;
	}
	if (timer_expired(req, ROVE_TIMER_PROBE, now_ns))
		rove_req_on_probe_timer(req);
	return true;
}

/* Without the last two cases, a QP on a link that has stopped would wait for ever, and not fail. */
static bool timer_awaits_ack(struct rove_requester *req)
{
	return rove_recovery_ack_due(&req->rec) || req->gate.hold == ROVE_HOLD_CWND ||
	       (rove_sender_is_stalled(&req->sender) && rove_sq_oldest(&req->sq));
}

static bool timer_may_probe(const struct rove_requester *req)
{
	return rove_recovery_ack_due(&req->rec) && rove_req_can_retransmit(req) &&
	       !rove_req_in_rnr(req) && !rove_recovery_repair_due(&req->rec);
}

void rove_req_arm_timers(struct rove_requester *req, struct rove_step *step)
{
	u64 *deadlines = req->deadlines, now_ns = step->now_ns;
	int timer;

	lockdep_assert_held(&req->lock);

	deadlines[ROVE_TIMER_REORDER] = req->ooo.count ? rove_reorder_deadline(&req->reorder) : 0;

	if (!timer_awaits_ack(req))
		deadlines[ROVE_TIMER_ACK] = 0;
	else if (!deadlines[ROVE_TIMER_ACK] && req->conn->timeout)
		deadlines[ROVE_TIMER_ACK] = now_ns + rove_req_ack_timeout_ns(req, now_ns);
	req->gate.was_queued = rove_req_awaits_cwnd(req);

	if (!req->cwnd.charged || !rove_recovery_in_flight(&req->rec))
		deadlines[ROVE_TIMER_SILENCE] = 0;
	else if (!deadlines[ROVE_TIMER_SILENCE])
		deadlines[ROVE_TIMER_SILENCE] =
			now_ns + rove_answer_time_ns(rove_cwnd_rtt_ns(&req->cwnd));

	if (!timer_may_probe(req))
		deadlines[ROVE_TIMER_PROBE] = 0;
	else if (!deadlines[ROVE_TIMER_PROBE])
		rove_req_start_probe_timer(req, now_ns);

	for (timer = 0; timer < ROVE_TIMERS; timer++)
		rove_step_wake_by(step, deadlines[timer]);
}
