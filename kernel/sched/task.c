// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A task runs on the spot until it has spent a budget of bytes. Then it yields,
 * and goes to the back of an engine's queue. So does a task whose timer expires.
 *
 * Neither a tasklet nor a BH workqueue can be run directly by its caller, and
 * that is what lets a posted request leave within its own system call.
 */
#include <linux/sched.h>
#include <linux/sizes.h>
#include <linux/wait_bit.h>

#include "compat/hrtimer.h"
#include "compat/timer.h"
#include "sched/task.h"

/*
 * A longer wait goes on the kernel's timer wheel, which is coarse but costs the
 * same however many wait. So there are only ever as many hrtimers in a CPU's tree
 * as that CPU can start in this time.
 */
#define LONG_WAIT_NS	(8 * TICK_NSEC)
/* PREEMPT_RT runs soft timers in a thread of this CPU, which a real-time program can starve. */
#define TIMERS_ARE_HARD	IS_ENABLED(CONFIG_PREEMPT_RT)
#define TIMER_MODE	(TIMERS_ARE_HARD ? HRTIMER_MODE_ABS_PINNED_HARD : \
					   HRTIMER_MODE_ABS_PINNED_SOFT)

/* The bits of task->state. */
enum {
	RUNNING	= BIT(0),
	AGAIN	= BIT(1),	/* new work has come while the task was running */
	RESUME	= BIT(2),	/* an engine has come to the task, which ends its yield */
	QUEUED	= BIT(3),	/* on an engine, or on its way to or from one */
	STOPPED	= BIT(4),
};

/* Return: whether the task has been added to @engine, which must then be kicked or polled. */
static bool task_enqueue(struct rove_task *task, struct rove_engine *engine)
{
	int state = atomic_read(&task->state);

	/* Even if nothing changes, this orders the caller's new work before the queued run. */
	while (!atomic_try_cmpxchg(&task->state, &state, state & STOPPED ? state : state | QUEUED))
		;
	if (state & (QUEUED | STOPPED))
		return false;
	rove_engine_add(engine, &task->job);
	return true;
}

static noinline void task_start_timer(struct rove_task *task, u64 time_ns)
{
	s64 wait_ns = time_ns - ktime_get_ns();

	if (TIMERS_ARE_HARD || wait_ns < (s64)LONG_WAIT_NS)
		hrtimer_start(&task->timer, time_ns, TIMER_MODE);
	else
		timer_reduce(&task->long_timer, jiffies + nsecs_to_jiffies(wait_ns) + 1);
}

/* Return: whether the task has sent everything. */
static bool task_take_steps(struct rove_task *task, struct rove_engine *engine)
{
	enum rove_task_status status;
	struct rove_step step;

	do {
		if (task->spent >= ROVE_TASK_BUDGET) {
			task->yielded = true;
			engine = engine ?: rove_engine_here();
			if (task_enqueue(task, engine))
				rove_engine_kick(engine, false);
			return false;
		}
		step = (struct rove_step){};
		status = task->fn(task, &step);
		task->spent += step.cost ?: 1;
	} while (status == ROVE_TASK_MORE);

	/* A timer that is due sooner is left alone: the step will ask again then. */
	if (step.wake_ns && (!hrtimer_is_queued(&task->timer) ||
			     hrtimer_get_expires(&task->timer) > step.wake_ns))
		task_start_timer(task, step.wake_ns);
	return status == ROVE_TASK_IDLE;
}

/* Return: false if there is new work. Otherwise the task may be freed from now on. */
static bool task_release(struct rove_task *task)
{
	int state = RUNNING;

	while (!atomic_try_cmpxchg(&task->state, &state, state & ~RUNNING))
		if ((state & (AGAIN | RESUME)) && !(state & STOPPED))
			return false;
	if (unlikely(state & STOPPED))
		wake_up_var(task);
	return true;
}

/*
 * For the CPU that has set RUNNING. The fully ordered atomics hand the task's
 * private fields from CPU to CPU. If it yields, it goes to @engine or else this CPU's.
 */
static void task_loop(struct rove_task *task, struct rove_engine *engine)
{
	u32 spent_in_run = 0;

	rcu_read_lock();
	do {
		int state = atomic_fetch_andnot(AGAIN | RESUME, &task->state);

		if (state & RESUME) {
			task->yielded = false;
			task->spent = 0;
		}
		/*
		 * Going idle renews the budget, but not within this loop: other
		 * CPUs could keep this one here for ever by bringing new work.
		 */
		task->spent = max(task->spent, spent_in_run);
		if (!task->yielded && !(state & STOPPED) && task_take_steps(task, engine)) {
			spent_in_run = task->spent;
			task->spent = 0;
		}
	} while (!task_release(task));
	rcu_read_unlock();
}

/* Call with BHs off, IRQs on and no lock of the QP held. */
void rove_task_run(struct rove_task *task)
{
	if (!(atomic_fetch_or(RUNNING | AGAIN, &task->state) & RUNNING))
		task_loop(task, NULL);
}

static void task_run_job(struct rove_job *job, struct rove_engine *engine)
{
	struct rove_task *task = container_of(job, struct rove_task, job);
	int state = QUEUED;

	/* In one step, as rove_task_stop() waits for both bits to be clear. */
	while (!atomic_try_cmpxchg(&task->state, &state, (state & ~QUEUED) | RUNNING | RESUME))
		;
	if (!(state & RUNNING))
		task_loop(task, engine);
}

/*
 * Has an engine run the task soon. Call in any context. If @urgent, the task does not wait for
 * ordinary programs.
 */
void rove_task_schedule(struct rove_task *task, bool urgent)
{
	struct rove_engine *engine = rove_engine_here();

	if (task_enqueue(task, engine))
		rove_engine_kick(engine, urgent);
}

/*
 * The same for a task that another QP wakes, or all that share a window would end up on one CPU.
 * Its own freed skbs must wake it where they are: over a veth, that CPU may have yet to receive
 * more of them, which frames from another CPU would overtake.
 */
void rove_task_schedule_at_home(struct rove_task *task)
{
	struct rove_engine *engine = READ_ONCE(task->home) ?: rove_engine_here();

	if (task_enqueue(task, engine))
		rove_engine_kick_there(engine);
}

static void task_expire(struct rove_task *task)
{
	struct rove_engine *engine = rove_engine_here();

	if (TIMERS_ARE_HARD)
		rove_task_schedule(task, false);
	else if (task_enqueue(task, engine))
		rove_engine_poll(engine);
}

static enum hrtimer_restart task_timer_fn(struct hrtimer *timer)
{
	task_expire(container_of(timer, struct rove_task, timer));
	return HRTIMER_NORESTART;
}

static void task_long_timer_fn(struct timer_list *timer)
{
	task_expire(container_of(timer, struct rove_task, long_timer));
}

void rove_task_init(struct rove_task *task, rove_task_fn *fn)
{
	task->fn = fn;
	task->job.run = task_run_job;
	hrtimer_setup(&task->timer, task_timer_fn, CLOCK_MONOTONIC, TIMER_MODE);
	timer_setup(&task->long_timer, task_long_timer_fn, 0);
}

/* Call once nobody calls rove_task_run() any more. Scheduling it does nothing from now on. */
void rove_task_stop(struct rove_task *task)
{
	atomic_fetch_or(STOPPED, &task->state);
	if (rove_engine_cancel(&task->job))
		atomic_andnot(QUEUED, &task->state);
	/* Pairs with task_release(). The last run may have started a timer. */
	wait_var_event(task, !(atomic_read_acquire(&task->state) & (RUNNING | QUEUED)));
	hrtimer_cancel(&task->timer);
	timer_delete_sync(&task->long_timer);
}
