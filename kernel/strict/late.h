/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What a strict responder has put off. All but the first two functions need its lock. */
#ifndef ROVE_STRICT_LATE_H
#define ROVE_STRICT_LATE_H

#include "mem/access.h"
#include "sched/task.h"

struct rove_late;

struct rove_late *rove_late_create(const struct rove_owner *owner, struct rove_fault *fault,
				   u32 seed);
void rove_late_free(struct rove_late *late);

/* Call the first for every packet that is about to be executed, and then the one for its kind. */
void rove_late_on_request(struct rove_late *late, struct rove_mem *mem,
			  const struct rove_packet *pkt);
u32 rove_late_on_write(struct rove_late *late, const struct rove_mem *mem, struct rove_rx *rx,
		       const struct rove_packet *pkt);
void rove_late_on_read(struct rove_late *late);
enum rove_reason rove_late_atomic(struct rove_late *late, struct rove_mem *mem,
				  const struct rove_packet *pkt, u64 *original);

bool rove_late_holds_responses(const struct rove_late *late);
void rove_late_step(struct rove_late *late, struct rove_step *step, bool may_wait);
void rove_late_catch_up(struct rove_late *late);

#endif /* ROVE_STRICT_LATE_H */
