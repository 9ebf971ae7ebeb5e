/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A reliable requester's deadlines. Each step checks them before it sends, and arms them after. */
#ifndef ROVE_REQUESTER_TIMERS_H
#define ROVE_REQUESTER_TIMERS_H

#include "requester/state.h"

bool rove_req_check_timers(struct rove_requester *req, struct rove_mem *mem, u64 now_ns);
void rove_req_arm_timers(struct rove_requester *req, struct rove_step *step);

#endif /* ROVE_REQUESTER_TIMERS_H */
