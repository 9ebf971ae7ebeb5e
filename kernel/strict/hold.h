/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A strict QP's send queue. All but the first three functions need the requester's lock. */
#ifndef ROVE_STRICT_HOLD_H
#define ROVE_STRICT_HOLD_H

#include "diag/journal.h"
#include "object/sq.h"
#include "sched/task.h"

struct rove_holds;

struct rove_holds *rove_holds_create(const struct rove_owner *owner, const struct ib_pd *pd,
				     struct rove_sq *sq, u32 seed);
void rove_holds_free(struct rove_holds *holds);
void rove_holds_on_doorbell(struct rove_holds *holds);

bool rove_holds_keep_next(struct rove_holds *holds);
void rove_holds_arm_timer(const struct rove_holds *holds, struct rove_step *step);
void rove_holds_on_fetch(struct rove_holds *holds, const struct rove_wqe *wqe);
void rove_holds_on_abandon(struct rove_holds *holds);
void rove_holds_check_oldest(struct rove_holds *holds);

#endif /* ROVE_STRICT_HOLD_H */
