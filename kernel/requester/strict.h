/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The requester's part in the "strict" setting. */
#ifndef ROVE_REQUESTER_STRICT_H
#define ROVE_REQUESTER_STRICT_H

#include "requester/state.h"

struct rove_strict *rove_strict_create(const struct rove_requester *req);
bool rove_strict_sum_next(struct rove_requester *req);
bool rove_strict_holds(struct rove_requester *req);
void rove_strict_arm_timer(const struct rove_requester *req, struct rove_step *step);
void rove_strict_check(struct rove_requester *req, const struct rove_wqe *wqe);

#endif /* ROVE_REQUESTER_STRICT_H */
