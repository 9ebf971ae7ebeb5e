/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What a reliable requester tells its peer's congestion window. */
#ifndef ROVE_REQUESTER_CONGESTION_H
#define ROVE_REQUESTER_CONGESTION_H

#include "requester/state.h"

void rove_req_report_acks(struct rove_requester *req, u64 now_ns);
void rove_req_report_loss(struct rove_requester *req, u32 psn, enum rove_loss loss, u64 now_ns);
void rove_req_report_spurious(struct rove_requester *req, u32 psn, u64 now_ns);

/* Would it make little difference to the window to hear of so many @packets later? */
static inline bool rove_req_acks_can_wait(const struct rove_requester *req, u32 packets)
{
	return packets < 8 && rove_cwnd_size(&req->cwnd) >= ROVE_CWND_INITIAL &&
	       rove_cwnd_is_free(&req->cwnd) && !rove_recovery_has_sample(&req->rec) &&
	       !req->rec.was_probed;
}

/* Call before sending, so that it is known which packets left before the window's latest cut. */
static inline void rove_req_note_cuts(struct rove_requester *req)
{
	u32 cuts = rove_cwnd_cuts(&req->cwnd);

	if (unlikely(req->cut.count != cuts))
		req->cut = (struct rove_cut){ cuts, req->rec.highest_psn, req->rec.highest_psn };
}

#endif /* ROVE_REQUESTER_CONGESTION_H */
