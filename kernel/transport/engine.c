// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * After a budget of bytes the engine pauses, to let the CPU do something else.
 * A program that spins on its CQ would keep a worker waiting for a whole time
 * slice, so at first a soft timer resumes it. Sustained bulk moves to a worker,
 * where the scheduler can see it. Both stay on this CPU: packets still in its
 * backlog would be overtaken from another.
 */
#include <linux/sizes.h>

#include "compat/hrtimer.h"
#include "compat/workqueue.h"
#include "transport/engine.h"

#define BUDGET		SZ_256K
#define PAUSE_NS	2000
#define TIMED_PAUSES	8

enum {
	RUNNING	= BIT(0),
	AGAIN	= BIT(1),
	RESUME	= BIT(2),
	STOPPED	= BIT(3),
};

/* A kernel client's request must not wait for programs, and bulk must not starve them. */
static struct workqueue_struct *kicked_workers;
static struct workqueue_struct *bulk_workers;

/* A timer that is due sooner is left alone: the step will ask again then. */
static void wake_by(struct rove_engine *engine, u64 time_ns)
{
	struct hrtimer *timer = &engine->timer;

	if (!hrtimer_is_queued(timer) || hrtimer_get_expires(timer) > time_ns)
		hrtimer_start(timer, time_ns, HRTIMER_MODE_ABS_PINNED_SOFT);
}

static void pause(struct rove_engine *engine)
{
	engine->paused = true;
	if (engine->pauses < TIMED_PAUSES) {
		engine->pauses++;
		wake_by(engine, ktime_get_ns() + PAUSE_NS);
	} else {
		queue_work(bulk_workers, &engine->bulk_work);
	}
}

/* Return: whether it went idle. */
static bool take_steps(struct rove_engine *engine)
{
	struct rove_turn turn;
	enum rove_verdict verdict;

	do {
		if (engine->spent >= BUDGET) {
			pause(engine);
			return false;
		}
		turn = (struct rove_turn){};
		verdict = engine->step(engine, &turn);
		engine->spent += turn.cost ?: 1;
	} while (verdict == ROVE_MORE);

	if (turn.wake_ns)
		wake_by(engine, turn.wake_ns);
	return verdict == ROVE_IDLE;
}

/* The fully ordered atomics hand the engine's private fields from CPU to CPU. */
static void run(struct rove_engine *engine, int request)
{
	int state = atomic_fetch_or(RUNNING | request, &engine->state);
	u32 spent_in_run = 0;

	if (state & (RUNNING | STOPPED))
		return;

	rcu_read_lock();
	do {
		if (atomic_fetch_andnot(AGAIN | RESUME, &engine->state) & RESUME) {
			engine->paused = false;
			engine->spent = 0;
		}
		/* Going idle renews the budget, but not for a CPU that others keep here. */
		engine->spent = max(engine->spent, spent_in_run);
		if (!engine->paused && take_steps(engine)) {
			spent_in_run = engine->spent;
			engine->spent = 0;
			engine->pauses = 0;
		}
		state = atomic_cmpxchg(&engine->state, RUNNING, 0);
	} while (state != RUNNING && !(state & STOPPED));
	rcu_read_unlock();
}

/* Call with BHs off, IRQs on and no lock of the QP held. */
void rove_engine_run(struct rove_engine *engine)
{
	run(engine, AGAIN);
}

/* Has a worker run it soon. Any context will do. */
void rove_engine_kick(struct rove_engine *engine)
{
	if (!(atomic_read(&engine->state) & STOPPED))
		queue_work(kicked_workers, &engine->kicked_work);
}

static enum hrtimer_restart timer_fired(struct hrtimer *timer)
{
	run(container_of(timer, struct rove_engine, timer), RESUME);
	return HRTIMER_NORESTART;
}

static void resume(struct rove_engine *engine)
{
	local_bh_disable();
	run(engine, RESUME);
	local_bh_enable();
}

static void kicked(struct work_struct *work)
{
	resume(container_of(work, struct rove_engine, kicked_work));
}

static void bulk_resumed(struct work_struct *work)
{
	resume(container_of(work, struct rove_engine, bulk_work));
}

void rove_engine_init(struct rove_engine *engine, rove_engine_step *step)
{
	engine->step = step;
	hrtimer_setup(&engine->timer, timer_fired, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_PINNED_SOFT);
	INIT_WORK(&engine->kicked_work, kicked);
	INIT_WORK(&engine->bulk_work, bulk_resumed);
}

/*
 * Call once only the timer and the workers can run it. A run that began before
 * STOPPED was set may start another of those, but that one does nothing.
 */
void rove_engine_stop(struct rove_engine *engine)
{
	atomic_fetch_or(STOPPED, &engine->state);
	hrtimer_cancel(&engine->timer);
	cancel_work_sync(&engine->kicked_work);
	cancel_work_sync(&engine->bulk_work);
	cancel_work_sync(&engine->kicked_work);
	hrtimer_cancel(&engine->timer);
}

int rove_engines_init(void)
{
	kicked_workers = alloc_workqueue("rove", WQ_HIGHPRI | WQ_MEM_RECLAIM | WQ_PERCPU, 0);
	if (!kicked_workers)
		return -ENOMEM;
	bulk_workers = alloc_workqueue("rove_bulk", WQ_MEM_RECLAIM | WQ_PERCPU, 0);
	if (!bulk_workers) {
		destroy_workqueue(kicked_workers);
		return -ENOMEM;
	}
	return 0;
}

void rove_engines_exit(void)
{
	destroy_workqueue(bulk_workers);
	destroy_workqueue(kicked_workers);
}
