/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A page fault of one direction of a QP. The packet path cannot sleep, so a
 * worker brings the page in, and then schedules that direction's task. The
 * direction's lock serializes everything else.
 */
#ifndef ROVE_MEM_FAULT_H
#define ROVE_MEM_FAULT_H

#include <linux/workqueue.h>

#include "mem/key.h"
#include "sched/task.h"

enum rove_fault_state {
	ROVE_FAULT_IDLE,
	ROVE_FAULT_BUSY,	/* the worker owns the fields below the state */
	ROVE_FAULT_FAILED,
};

struct rove_fault {
	struct work_struct work;
	struct rove_task *task;
	struct rove_port *port;
	const struct rove_owner *owner;
	struct rove_user *user;
	bool is_forgotten;	/* if it fails, that tells nothing about the next access */
	u64 began_ns;

	enum rove_fault_state state;
	const struct ib_pd *pd;
	struct rove_sge range;	/* its first byte is needed now, and the rest may be soon */
	struct rove_sge *later;	/* a copy of the SGEs after it that the same packet needs */
	u32 later_count;
	bool write;
};

void rove_fault_init(struct rove_fault *fault, const struct rove_owner *owner,
		     struct rove_user *user, struct rove_task *task);
void rove_fault_stop(struct rove_fault *fault);
enum rove_reason rove_fault_raise(struct rove_fault *fault, const struct ib_pd *pd,
				  const struct rove_sge *range, const struct rove_sge *later,
				  u32 later_count, bool write);

/* The QP is being modified, so the program may have mended its mapping since the last fault. */
static inline void rove_fault_forget(struct rove_fault *fault)
{
	fault->is_forgotten = true;
}

static inline bool rove_fault_is_busy(const struct rove_fault *fault)
{
	/* Pairs with the release in fault_work(). */
	return smp_load_acquire(&fault->state) == ROVE_FAULT_BUSY;
}

static inline u64 rove_fault_age_ns(const struct rove_fault *fault)
{
	return ktime_get_ns() - fault->began_ns;
}

#endif /* ROVE_MEM_FAULT_H */
