// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Each CPU defers at most one doorbell. It is rung at this CPU's next doorbell,
 * or after as long as the last send took, whichever comes first.
 *
 *	post 1: rung at once, which takes time t
 *	post 2: comes within t of that, so it is deferred
 *	post 3, 4, ...: the program sees that no doorbell is wanted
 *	t later: the timer sends 2, 3, 4, ... together
 *
 * A program that waits for each request gains nothing by this. So each deferral
 * that gathers too little doubles the number of doorbells that are rung at once
 * before the next is tried.
 */
#include <linux/percpu.h>
#include <linux/sched/rt.h>

#include "compat/hrtimer.h"
#include "compat/local_lock.h"
#include "sched/doorbell.h"

#define MAX_DELAY_NS		25000
/* A deferral must gather this many requests, or its timer costs as much as the batch saves. */
#define MIN_USEFUL_BATCH	3
#define MAX_BACKOFF		1023U
/* A batch takes time to deliver, so its program may pause this long and still be streaming. */
#define STREAM_PAUSE_NS		NSEC_PER_MSEC
/* After this long it may be another program, which should not inherit the backoff. */
#define FORGET_NS		(10 * NSEC_PER_MSEC)

struct coalescer {
	local_lock_t lock;	/* for setting deferred: PREEMPT_RT preempts with BHs off */
	struct rove_doorbell *deferred;	/* whoever takes it out rings it and drops its reference */
	u32 posted;		/* the count of posted requests when that doorbell was deferred */
	struct hrtimer timer;

	/* These are only hints: a process that is preempted or moved may write them late. */
	u64 burst_ends_ns;	/* a doorbell before this time is part of a burst */
	u32 delay_ns;		/* how long the last doorbell took that was rung at once */
	u32 backoff;
	u32 to_skip;		/* doorbells to ring at once, even within a burst */
};

static DEFINE_PER_CPU(struct coalescer, coalescers) = { .lock = INIT_LOCAL_LOCK(lock) };

static void doorbell_ring_deferred(struct coalescer *co, u64 now)
{
	struct rove_doorbell *db = xchg(&co->deferred, NULL);

	if (!db)
		return;

	if (db->ops->posted(db) - co->posted + 1 >= MIN_USEFUL_BATCH) {
		co->burst_ends_ns = now + STREAM_PAUSE_NS;
		co->backoff = 0;
	} else {
		co->burst_ends_ns = now + co->delay_ns;
		co->to_skip = co->backoff;
		co->backoff = min(2 * co->backoff + 1, MAX_BACKOFF);
	}
	db->ops->ring(db);
	db->ops->put(db);
}

static enum hrtimer_restart doorbell_timer_fn(struct hrtimer *timer)
{
	doorbell_ring_deferred(container_of(timer, struct coalescer, timer), ktime_get_ns());
	return HRTIMER_NORESTART;
}

/* Return: whether the timer is now going to ring it. */
static bool doorbell_try_defer(struct rove_doorbell *db)
{
	struct coalescer *co;
	bool deferred;

	local_bh_disable();
	local_lock_nested_bh(&coalescers.lock);
	co = this_cpu_ptr(&coalescers);
	deferred = !co->deferred && db->ops->defer(db);
	if (deferred) {
		co->posted = db->ops->posted(db);
		/* Pairs with the xchg() in doorbell_ring_deferred(), on any CPU. */
		smp_store_release(&co->deferred, db);
		hrtimer_start(&co->timer, co->delay_ns, HRTIMER_MODE_REL_PINNED_SOFT);
	}
	local_unlock_nested_bh(&coalescers.lock);
	local_bh_enable();
	return deferred;
}

static bool doorbell_should_defer(struct coalescer *co, u64 now)
{
	u32 to_skip = READ_ONCE(co->to_skip);

	/* The timer would run in a thread of this CPU, which the caller may never let run. */
	if (IS_ENABLED(CONFIG_PREEMPT_RT) && rt_prio(current->prio))
		return false;
	if (now >= co->burst_ends_ns + FORGET_NS) {
		co->backoff = 0;
		co->to_skip = 0;
	}
	if (now >= co->burst_ends_ns)
		return false;
	if (to_skip)
		co->to_skip = to_skip - 1;
	return !to_skip;
}

/* Has the QP send what has been posted, now or within MAX_DELAY_NS. Call in process context. */
void rove_doorbell_ring(struct rove_doorbell *db)
{
	struct coalescer *co = raw_cpu_ptr(&coalescers);
	const struct rove_doorbell *earlier = READ_ONCE(co->deferred);
	u64 done, now = ktime_get_ns();

	if (earlier) {
		/* In this order, one that is deferred meanwhile is either rung or has its timer. */
		hrtimer_try_to_cancel(&co->timer);
		doorbell_ring_deferred(co, now);
	}
	if (earlier != db && doorbell_should_defer(co, now) && doorbell_try_defer(db))
		return;

	db->ops->ring(db);
	if (earlier)
		return;
	done = ktime_get_ns();
	co->delay_ns = min_t(u64, done - now, MAX_DELAY_NS);
	co->burst_ends_ns = done + co->delay_ns;
}

void rove_doorbells_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		hrtimer_setup(&per_cpu(coalescers, cpu).timer, doorbell_timer_fn, CLOCK_MONOTONIC,
			      HRTIMER_MODE_REL_PINNED_SOFT);
}

/* Call once every QP has been destroyed. */
void rove_doorbells_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		hrtimer_cancel(&per_cpu(coalescers, cpu).timer);
}
