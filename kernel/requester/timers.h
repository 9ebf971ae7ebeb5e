/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A reliable requester's deadlines. Each step checks them, and the last of a run arms them. */
#ifndef ROVE_REQUESTER_TIMERS_H
#define ROVE_REQUESTER_TIMERS_H

#include "requester/state.h"

bool rove_req_check_timers(struct rove_requester *req, struct rove_mem *mem, u64 now_ns);
void rove_req_arm_timers(struct rove_requester *req, struct rove_step *step);

/* The step has sent something. Time that was spent waiting for the window is not the peer's. */
static inline void rove_req_timers_on_sent(struct rove_requester *req)
{
	req->deadlines[ROVE_TIMER_SILENCE] = 0;
	if (unlikely(req->gate.was_queued))
		req->deadlines[ROVE_TIMER_ACK] = 0;
	req->gate.was_queued = false;
}

#endif /* ROVE_REQUESTER_TIMERS_H */
