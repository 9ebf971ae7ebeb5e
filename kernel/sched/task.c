// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * After a budget of bytes a task yields, to let the CPU do something else:
 *
 *	running --budget spent--> yielded --soft hrtimer, 2 us--> running
 *	                             `--or, after 8 yields, a worker--^
 *
 * A program that spins on its CQ would keep a worker waiting for a whole time
 * slice, which is why the timer comes first. Sustained bulk traffic moves to a
 * worker, where the scheduler can account for it. Both stay on this CPU, since
 * packets that are still in its backlog would be overtaken from another.
 *
 * Neither a tasklet nor a BH workqueue can be run directly by its caller, and
 * that is what lets a posted request leave within its own system call.
 */
#include <linux/sizes.h>

#include "compat/hrtimer.h"
#include "compat/workqueue.h"
#include "sched/task.h"

#define BUDGET		SZ_256K
#define YIELD_NS	2000
#define TIMED_YIELDS	8

/* The bits of task->state. */
enum {
	RUNNING	= BIT(0),
	AGAIN	= BIT(1),	/* there is new work */
	RESUME	= BIT(2),	/* the same, and it ends a yield */
	STOPPED	= BIT(3),
};

/* A kernel client's request must not wait for programs, and bulk must not starve them. */
static struct workqueue_struct *urgent_wq;
static struct workqueue_struct *bulk_wq;

/* A timer that is due sooner is left alone: the step will ask again then. */
static void task_wake_by(struct rove_task *task, u64 time_ns)
{
	struct hrtimer *timer = &task->timer;

	if (!hrtimer_is_queued(timer) || hrtimer_get_expires(timer) > time_ns)
		hrtimer_start(timer, time_ns, HRTIMER_MODE_ABS_PINNED_SOFT);
}

static void task_yield(struct rove_task *task)
{
	task->yielded = true;
	if (task->yields < TIMED_YIELDS) {
		task->yields++;
		task_wake_by(task, ktime_get_ns() + YIELD_NS);
	} else {
		queue_work(bulk_wq, &task->bulk_work);
	}
}

/* Return: whether it went idle. */
static bool task_take_steps(struct rove_task *task)
{
	enum rove_task_status status;
	struct rove_step step;

	do {
		if (task->spent >= BUDGET) {
			task_yield(task);
			return false;
		}
		step = (struct rove_step){};
		status = task->fn(task, &step);
		task->spent += step.cost ?: 1;
	} while (status == ROVE_TASK_MORE);

	if (step.wake_ns)
		task_wake_by(task, step.wake_ns);
	return status == ROVE_TASK_IDLE;
}

/* The fully ordered atomics hand the task's private fields from CPU to CPU. */
static void task_loop(struct rove_task *task, int request)
{
	int state = atomic_fetch_or(RUNNING | request, &task->state);
	u32 spent_in_run = 0;

	if (state & (RUNNING | STOPPED))
		return;

	rcu_read_lock();
	do {
		if (atomic_fetch_andnot(AGAIN | RESUME, &task->state) & RESUME) {
			task->yielded = false;
			task->spent = 0;
		}
		/*
		 * Going idle renews the budget, but not within this loop: other
		 * CPUs could keep this one here for ever by bringing new work.
		 */
		task->spent = max(task->spent, spent_in_run);
		if (!task->yielded && task_take_steps(task)) {
			spent_in_run = task->spent;
			task->spent = 0;
			task->yields = 0;
		}
		state = atomic_cmpxchg(&task->state, RUNNING, 0);
	} while (state != RUNNING && !(state & STOPPED));
	rcu_read_unlock();
}

/* Call with BHs off, IRQs on and no lock of the QP held. */
void rove_task_run(struct rove_task *task)
{
	task_loop(task, AGAIN);
}

/* Has a worker run it soon. Any context will do. */
void rove_task_schedule(struct rove_task *task)
{
	if (!(atomic_read(&task->state) & STOPPED))
		queue_work(urgent_wq, &task->urgent_work);
}

static enum hrtimer_restart task_timer_fn(struct hrtimer *timer)
{
	task_loop(container_of(timer, struct rove_task, timer), RESUME);
	return HRTIMER_NORESTART;
}

static void task_resume(struct rove_task *task)
{
	local_bh_disable();
	task_loop(task, RESUME);
	local_bh_enable();
}

static void task_urgent_work(struct work_struct *work)
{
	task_resume(container_of(work, struct rove_task, urgent_work));
}

static void task_bulk_work(struct work_struct *work)
{
	task_resume(container_of(work, struct rove_task, bulk_work));
}

void rove_task_init(struct rove_task *task, rove_task_fn *fn)
{
	task->fn = fn;
	hrtimer_setup(&task->timer, task_timer_fn, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_PINNED_SOFT);
	INIT_WORK(&task->urgent_work, task_urgent_work);
	INIT_WORK(&task->bulk_work, task_bulk_work);
}

/*
 * Call once only the timer and the workers can run it. A run that began before
 * STOPPED was set may start another of those, but that one does nothing.
 */
void rove_task_stop(struct rove_task *task)
{
	atomic_fetch_or(STOPPED, &task->state);
	hrtimer_cancel(&task->timer);
	cancel_work_sync(&task->urgent_work);
	cancel_work_sync(&task->bulk_work);
	cancel_work_sync(&task->urgent_work);
	hrtimer_cancel(&task->timer);
}

int rove_tasks_init(void)
{
	urgent_wq = alloc_workqueue("rove", WQ_HIGHPRI | WQ_MEM_RECLAIM | WQ_PERCPU, 0);
	if (!urgent_wq)
		return -ENOMEM;
	bulk_wq = alloc_workqueue("rove_bulk", WQ_MEM_RECLAIM | WQ_PERCPU, 0);
	if (!bulk_wq) {
		destroy_workqueue(urgent_wq);
		return -ENOMEM;
	}
	return 0;
}

void rove_tasks_exit(void)
{
	destroy_workqueue(bulk_wq);
	destroy_workqueue(urgent_wq);
}
