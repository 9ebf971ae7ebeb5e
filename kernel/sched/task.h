/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A task decides when and on which CPU one direction of a QP sends. It is like
 * a tasklet that its caller runs directly: whoever brings work, be it a
 * doorbell or the receive softirq, runs the task on the spot. If the task is
 * running on another CPU already, that CPU goes round again instead. So trains
 * leave in order, although no lock is held while they are being sent.
 *
 * The owner supplies a function that takes one step, and sends at most one
 * train. The task calls it for as long as it returns ROVE_TASK_MORE.
 */
#ifndef ROVE_SCHED_TASK_H
#define ROVE_SCHED_TASK_H

#include <linux/hrtimer.h>
#include <linux/minmax.h>
#include <linux/timer.h>

#include "sched/engine.h"

/* A task that has sent this many bytes yields, and an engine resumes it. */
#define ROVE_TASK_BUDGET	SZ_256K

enum rove_task_status {
	ROVE_TASK_IDLE,		/* everything has been sent */
	ROVE_TASK_BLOCKED,	/* the rest waits for a packet, a time or a change of state */
	ROVE_TASK_MORE,		/* more can be sent now */
};

/* What a step tells its task. It starts as all zeros. */
struct rove_step {
	u32 cost;	/* in bytes, against the task's budget */
	u64 now_ns;	/* when the step began, if it has read the clock */
	u64 wake_ns;	/* run the task again by this time, unless it is 0 */
};

struct rove_task;

/* Called under RCU with BHs off, and never on two CPUs at once. */
typedef enum rove_task_status rove_task_fn(struct rove_task *task, struct rove_step *step);

struct rove_task {
	rove_task_fn *fn;
	atomic_t state;
	/* The engine of the CPU that last posted to it, or NULL; no lock. */
	struct rove_engine *home;
	struct rove_job job;
	struct hrtimer timer;
	struct timer_list long_timer;

	/* These belong to the CPU that is running the task. */
	bool yielded;	/* the budget is spent, so it waits for an engine */
	u32 spent;	/* of the budget, since it was last idle or resumed */
};

void rove_task_init(struct rove_task *task, rove_task_fn *fn);
void rove_task_run(struct rove_task *task);
void rove_task_schedule(struct rove_task *task, bool urgent);
void rove_task_schedule_at_home(struct rove_task *task);
void rove_task_stop(struct rove_task *task);

/* A request has been posted to it on this CPU, whose caches hold the data. */
static inline void rove_task_make_home(struct rove_task *task)
{
	WRITE_ONCE(task->home, rove_engine_here());
}

static inline void rove_step_wake_by(struct rove_step *step, u64 time_ns)
{
	step->wake_ns = min_not_zero(step->wake_ns, time_ns);
}

/* Return: whether the step that is running is the last before the task yields. */
static inline bool rove_task_is_spent(const struct rove_task *task, const struct rove_step *step)
{
	return task->spent + step->cost >= ROVE_TASK_BUDGET;
}

/* However small a packet or a completion is, it costs as much as 1 KiB. */
static inline void rove_step_charge(struct rove_step *step, u32 items, u32 bytes)
{
	step->cost += max(bytes, items * 1024);
}

#endif /* ROVE_SCHED_TASK_H */
