// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "requester/congestion.h"

/* Reports what has been acknowledged, a few packets at a time. A step of the task must follow. */
void rove_req_report_acks(struct rove_requester *req, u64 now_ns)
{
	struct rove_recovery *rec = &req->rec;
	struct rove_ack ack;

	lockdep_assert_held(&req->lock);

	if (!rec->newly_acked)
		return;
	req->unreported += rec->newly_acked;
	rec->newly_acked = 0;
	if (rove_req_acks_can_wait(req, req->unreported))
		return;

	ack = rove_recovery_take_sample(rec, now_ns);
	ack.packets = req->unreported;
	req->unreported = 0;
	WRITE_ONCE(req->conn->min_rtt_ns, rec->rtt.min_ns);
	rove_cwnd_on_ack(&req->cwnd, &ack, now_ns);
}

/*
 * The packet at @psn is lost. NAKs show holes one at a time, so one overflow of a queue may take
 * many round trips to report. As in NewReno, all losses from before a cut count as one.
 * If go-back-N has sent the packet again since the cut, that has overflowed the queue once more.
 */
void rove_req_report_loss(struct rove_requester *req, u32 psn, enum rove_loss loss, u64 now_ns)
{
	struct rove_cut *cut = &req->cut;

	req->rec.loss_ns = now_ns;
	rove_req_note_cuts(req);
	if (!cut->went_back && rove_psn_within(cut->end_psn - 1, psn, req->rec.highest_psn))
		loss = ROVE_LOSS_OLD;
	rove_cwnd_on_loss(&req->cwnd, loss, now_ns);
	if (loss == ROVE_LOSS_OLD || cut->count == rove_cwnd_cuts(&req->cwnd))
		return;
	rove_req_note_cuts(req);
	cut->lost_psn = psn;
}

/*
 * The packet at @psn was resent needlessly. If it is one of those whose loss caused the latest cut,
 * the cut is undone. Where packets overtake each other, several are resent before any proves late.
 */
void rove_req_report_spurious(struct rove_requester *req, u32 psn, u64 now_ns)
{
	rove_req_note_cuts(req);
	if (rove_psn_within(psn, req->cut.lost_psn, req->cut.end_psn))
		rove_cwnd_on_loss(&req->cwnd, ROVE_LOSS_SPURIOUS, now_ns);
}
