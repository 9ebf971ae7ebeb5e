// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Joins a reliable requester to its peer's window (conn/share.h). Each step gets
 * two limits: window_end, as if this QP had the window to itself, and room_end,
 * for what the other QPs leave of it.
 *
 * A QP whose own peer QP is dead must not hold up the others. So packets that have
 * gone unanswered for two round trips are no longer charged, and silence counts as
 * a loss only once a probe has been answered.
 */
#include <linux/sizes.h>

#include "proto/timing.h"
#include "requester/window.h"

/* Well under the receive rings and backlog queues of a stock host. */
#define SHORT_SPAN		256U
#define SHORT_SPAN_BYTES	SZ_512K
/* A path gets that much again for every half millisecond of its round trip. */
#define SPAN_RTT_SHIFT		19
#define UNCHARGE_MARGIN_NS	(2 * NSEC_PER_MSEC)
#define UNKNOWN_RTT_NS		(4 * NSEC_PER_MSEC)
/* After so many probes in a row, the QP sends nothing new. */
#define PROBES_TO_PAUSE		2

/* The QP has been given a path. */
void rove_req_start_window(struct rove_requester *req)
{
	u32 mtu = req->conn->mtu;

	rove_share_leave(&req->share);
	req->share.peer = req->conn->peer;
	req->short_span = min(SHORT_SPAN, SHORT_SPAN_BYTES / mtu);
	req->long_span = rove_max_in_flight(mtu);
	req->forced = false;
	req->uncharged = 0;
	req->uncharge_ns = 0;
	req->force_ns = 0;
}

static u32 req_chargeable(struct rove_requester *req)
{
	u32 in_flight = rove_recovery_in_flight(&req->rec);

	req->uncharged = min(req->uncharged, in_flight);
	return min(rove_recovery_pipe(&req->rec), in_flight - req->uncharged);
}

/* Call before sending anything. */
static void req_note_cuts(struct rove_requester *req)
{
	u32 cuts = READ_ONCE(req->share.peer->cc.cuts);

	if (unlikely(req->cuts != cuts)) {
		req->cuts = cuts;
		req->cut_psn = req->rec.highest_psn;
	}
}

/* Holes show one at a time, so one overflow may take many round trips to report. */
static void req_report_loss_of(struct rove_requester *req, u32 psn, enum rove_loss loss, u64 now_ns)
{
	req_note_cuts(req);
	if (rove_psn_within(req->cut_psn - 1, psn, req->rec.highest_psn))
		loss = ROVE_LOSS_OLD;
	rove_share_on_loss(&req->share, loss, now_ns);
}

/* The oldest packet is lost. */
void rove_req_report_loss(struct rove_requester *req, enum rove_loss loss, u64 now_ns)
{
	req->rec.loss_ns = now_ns;
	req_report_loss_of(req, req->rec.acked_psn, loss, now_ns);
}

/*
 * Tells the window what has been acknowledged, a few packets at a time.
 * A step of the task must follow.
 */
void rove_req_report_acks(struct rove_requester *req, u64 now_ns)
{
	struct rove_recovery *rec = &req->rec;
	struct rove_ack ack;

	lockdep_assert_held(&req->lock);

	if (!rec->newly_acked)
		return;
	if (unlikely(rec->was_probed))
		req_report_loss_of(req, rec->acked_psn - rec->newly_acked, ROVE_LOSS_SINGLE,
				   now_ns);
	req->uncharged -= min(req->uncharged, rec->newly_acked);
	req->uncharge_ns = 0;
	req->unreported += rec->newly_acked;
	if (rove_req_acks_can_wait(req, req->unreported)) {
		rec->newly_acked = 0;
		return;
	}

	ack = rove_recovery_take_ack(rec, now_ns);
	ack.packets = req->unreported;
	ack.skew_ns = max(ack.skew_ns, req->reorder.wait_ns);
	req->unreported = 0;
	WRITE_ONCE(req->conn->min_rtt_ns, rec->rtt.min_ns);
	rove_share_on_ack(&req->share, &ack, req_chargeable(req), now_ns);
}

/* In place of opening and closing it, when every request has completed. */
void rove_req_idle_window(struct rove_requester *req, u64 now_ns)
{
	req->force_ns = 0;
	rove_share_close(&req->share, 0, 0, ROVE_NEED_NOTHING, now_ns);
}

u32 rove_req_max_span(const struct rove_requester *req)
{
	u32 min_rtt_ns = READ_ONCE(req->share.peer->cc.rtt.min_ns);

	/* One packet at a time, until the peer takes one. */
	if (unlikely(req->rnr_probing || req->timeouts || req->rec.probes >= PROBES_TO_PAUSE))
		return 1;
	return min(req->short_span * (1 + (min_rtt_ns >> SPAN_RTT_SHIFT)), req->long_span);
}

/*
 * A QP that waits in line has nothing in flight to time out. If the peer is
 * silent for that long, it sends a packet anyway, to learn whether it is dead.
 */
static noinline void req_check_line_timer(struct rove_requester *req, u64 now_ns)
{
	if (now_ns < req->force_ns)
		return;
	req->force_ns = 0;
	req->forced |= rove_share_silence_ns(&req->share, now_ns) >=
		       rove_ack_timeout_ns(req->conn->timeout);
}

/* DCQCN is going to pause after @quota packets. */
void rove_req_open_window(struct rove_requester *req, u32 quota, struct rove_step *step)
{
	struct rove_recovery *rec = &req->rec;
	u32 room = rove_share_open(&req->share, step);

	req_note_cuts(req);
	if (unlikely(req->force_ns))
		req_check_line_timer(req, step->now_ns);
	/* Packets without AckReq would stay charged, as nothing answers them. */
	if (unlikely(!room))
		room = req->forced || (rove_recovery_in_flight(rec) && !rove_recovery_ack_due(rec));

	rove_recovery_set_window(rec, rove_share_cwnd(&req->share), rove_req_max_span(req));
	rec->may_time = rove_share_wants_sample(&req->share, step->now_ns) || !rec->rtt.latest_ns;
	req->room_end = rec->next_psn + room;
	req->ackreq_psn = rec->next_psn - 1;
	if (rove_share_is_contended(&req->share) || room == 1 || !rove_recovery_ack_due(rec))
		req->ackreq_psn += min(room, quota);
}

static enum rove_share_need req_need(const struct rove_requester *req, enum rove_task_status status)
{
	if (status == ROVE_TASK_IDLE)
		return ROVE_NEED_NOTHING;
	if (status == ROVE_TASK_MORE)
		return ROVE_NEED_SAME_TURN;
	return req->wants_room ? ROVE_NEED_ROOM : ROVE_NEED_LATER;
}

static void req_arm_window_timers(struct rove_requester *req, struct rove_step *step)
{
	if (req->share.charged == req->share.credit)
		req->uncharge_ns = 0;
	else if (!req->uncharge_ns)
		req->uncharge_ns = step->now_ns + UNCHARGE_MARGIN_NS +
				   2ULL * (rove_req_peer_rtt_ns(req) ?: UNKNOWN_RTT_NS);
	rove_step_wake_by(step, req->uncharge_ns);

	if (likely(!req->wants_room) || !req->conn->timeout || rove_recovery_ack_due(&req->rec))
		req->force_ns = 0;
	else if (!req->force_ns)
		req->force_ns = step->now_ns + rove_ack_timeout_ns(req->conn->timeout);
	rove_step_wake_by(step, req->force_ns);
}

/* The step has @sent so many PSNs out of its room. Return: @status, unless its turn has come. */
enum rove_task_status rove_req_close_window(struct rove_requester *req, u32 sent,
					    enum rove_task_status status, struct rove_step *step)
{
	if (unlikely(req->uncharge_ns && step->now_ns >= req->uncharge_ns)) {
		u32 in_flight = rove_recovery_in_flight(&req->rec);

		req->uncharged = in_flight - min(sent, in_flight);
		req->uncharge_ns = 0;
	}
	if (sent) {
		req->forced = false;
		req->uncharge_ns = 0;
	}
	if (rove_share_close(&req->share, req_chargeable(req), sent, req_need(req, status),
			     step->now_ns))
		status = ROVE_TASK_MORE;
	req_arm_window_timers(req, step);
	req->wants_room = false;
	return status;
}
