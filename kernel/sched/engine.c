// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Three things run an engine's jobs:
 *
 *	a soft hrtimer	comes at once, whatever the CPU is doing, but may take
 *			only a quarter of its time
 *	a worker	does the rest, as the kernel's scheduler allows
 *	a program	that is spinning on its CQ, and so has nothing better to do
 *
 * So a program that spins on its CQ cannot stop the jobs, even at real-time
 * priority, and no number of jobs can stop a program.
 */
#include <linux/percpu.h>
#include <linux/sched.h>
#include <linux/sched/rt.h>
#include <linux/smp.h>

#include "compat/hrtimer.h"
#include "compat/workqueue.h"
#include "sched/engine.h"

#define TIMER_SHARE	4
/* After a rest, the timer may have the CPU for this long before it is held to its share. */
#define BURST_NS	(2 * NSEC_PER_MSEC)
/* No further job is begun after this long, so that packets can be received. */
#define SLICE_NS	(200 * NSEC_PER_USEC)
#define YIELD_NS	2000

enum engine_worker_kind {
	WORKER_HOME,	/* stays on its CPU, whose caches hold the QPs and their data */
	WORKER_AWAY,	/* runs on any CPU, as a real-time task may keep the engine's own */
	WORKER_URGENT,	/* runs one slice on any CPU, ahead of ordinary programs */
	WORKER_KINDS
};

struct engine_worker {
	struct work_struct work;
	struct rove_engine *engine;
	enum engine_worker_kind kind;
};

struct rove_engine {
	raw_spinlock_t lock;	/* taken with IRQs off; guards the jobs and their number */
	struct list_head jobs;
	u32 length;
	u64 rested_ns;		/* from this time on, the timer is within its share again */
	struct hrtimer timer;
	int cpu;
	atomic_t is_called;	/* whoever sets this may use the call below, until that runs */
	call_single_data_t call;
	struct engine_worker workers[WORKER_KINDS];
};

static DEFINE_PER_CPU(struct rove_engine, engines);
static struct workqueue_struct *workqueues[WORKER_KINDS];

/* Another CPU's would do too, so the caller may be preemptible. */
struct rove_engine *rove_engine_here(void)
{
	return raw_cpu_ptr(&engines);
}

/* @job is on no engine. */
void rove_engine_add(struct rove_engine *engine, struct rove_job *job)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&engine->lock, flags);
	list_add_tail(&job->link, &engine->jobs);
	WRITE_ONCE(job->engine, engine);
	WRITE_ONCE(engine->length, engine->length + 1);
	raw_spin_unlock_irqrestore(&engine->lock, flags);
}

/* Removes @job if it is still on @engine or, for NULL, the first. Return: that job, or NULL. */
static struct rove_job *engine_take(struct rove_engine *engine, struct rove_job *job)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&engine->lock, flags);
	if (!job)
		job = list_first_entry_or_null(&engine->jobs, struct rove_job, link);
	else if (READ_ONCE(job->engine) != engine)
		job = NULL;
	if (job) {
		list_del(&job->link);
		WRITE_ONCE(job->engine, NULL);
		WRITE_ONCE(engine->length, engine->length - 1);
	}
	raw_spin_unlock_irqrestore(&engine->lock, flags);
	return job;
}

/* Return: whether @job was queued, and now is not going to run. */
bool rove_engine_cancel(struct rove_job *job)
{
	struct rove_engine *engine = READ_ONCE(job->engine);

	return engine && engine_take(engine, job);
}

/* A job that is added meanwhile waits for the next slice. Return: the time at the end. */
static u64 engine_run_slice(struct rove_engine *engine, u64 start_ns)
{
	u32 left = READ_ONCE(engine->length);
	u64 now_ns = start_ns;
	struct rove_job *job;

	while (left-- && now_ns - start_ns < SLICE_NS && (job = engine_take(engine, NULL))) {
		job->run(job, engine);
		now_ns = ktime_get_ns();
	}
	return now_ns;
}

/* Return: how long the timer must rest before it may run jobs. */
static u64 engine_rest_ns(const struct rove_engine *engine, u64 now_ns)
{
	u64 allowed_ns = now_ns + TIMER_SHARE * BURST_NS;

	return max(READ_ONCE(engine->rested_ns), allowed_ns) - allowed_ns;
}

/* Two CPUs may poll one engine at once. Then the time of one slice may go uncounted. */
static void engine_charge(struct rove_engine *engine, u64 start_ns, u64 taken_ns)
{
	WRITE_ONCE(engine->rested_ns,
		   max(READ_ONCE(engine->rested_ns), start_ns) + TIMER_SHARE * taken_ns);
}

static void engine_wake_worker(struct rove_engine *engine, enum engine_worker_kind kind)
{
	queue_work(workqueues[kind], &engine->workers[kind].work);
}

void rove_engine_kick(struct rove_engine *engine, bool urgent)
{
	u64 rest_ns = engine_rest_ns(engine, ktime_get_ns());

	/*
	 * If the timer is queued, its callback has yet to take the lock, and so finds the new job.
	 */
	if (!hrtimer_is_queued(&engine->timer))
		hrtimer_start(&engine->timer, rest_ns + YIELD_NS, HRTIMER_MODE_REL_PINNED_SOFT);
	/* A real-time task can keep the thread that runs softirqs off this CPU. */
	if (!rest_ns && !rt_prio(current->prio))
		return;
	if (urgent)
		engine_wake_worker(engine, WORKER_URGENT);
	else if (IS_ENABLED(CONFIG_PREEMPT_RT) || rt_prio(current->prio))
		engine_wake_worker(engine, WORKER_AWAY);
	else
		engine_wake_worker(engine, WORKER_HOME);
}

static void engine_call_fn(void *arg)
{
	struct rove_engine *engine = arg;

	/* Pairs with the exchange below: a caller that finds it set has added its job by now. */
	atomic_xchg(&engine->is_called, 0);
	rove_engine_kick(engine, false);
}

/* As rove_engine_kick(), but on the engine's own CPU, unless that is offline. */
void rove_engine_kick_there(struct rove_engine *engine)
{
	if (engine == rove_engine_here())
		rove_engine_kick(engine, false);
	else if (!atomic_xchg(&engine->is_called, 1) &&
		 smp_call_function_single_async(engine->cpu, &engine->call))
		engine_call_fn(engine);
}

void rove_engine_poll(struct rove_engine *engine)
{
	u64 start_ns = ktime_get_ns();

	if (!engine_rest_ns(engine, start_ns))
		engine_charge(engine, start_ns, engine_run_slice(engine, start_ns) - start_ns);
	if (READ_ONCE(engine->length))
		rove_engine_kick(engine, false);
}

/*
 * A timer that is late has waited for softirqs, and over a veth those were receiving what its last
 * slice had sent. Programs did not run meanwhile either, so that time counts as the timer's.
 */
static enum hrtimer_restart engine_timer_fn(struct hrtimer *timer)
{
	struct rove_engine *engine = container_of(timer, struct rove_engine, timer);
	u64 due_ns = hrtimer_get_expires(timer);

	engine_charge(engine, due_ns, clamp_t(s64, ktime_get_ns() - due_ns, 0, SLICE_NS));
	rove_engine_poll(engine);
	return HRTIMER_NORESTART;
}

static void engine_run_slice_in_process(struct rove_engine *engine)
{
	local_bh_disable();
	engine_run_slice(engine, ktime_get_ns());
	local_bh_enable();
}

/* The timer and the worker stay pending, for whatever is left. Return: whether there were jobs. */
bool rove_engine_help(void)
{
	struct rove_engine *engine = rove_engine_here();

	if (!READ_ONCE(engine->length))
		return false;
	engine_run_slice_in_process(engine);
	return true;
}

/* Only the first slice is urgent, so that a kernel client's bulk does not starve programs. */
static void engine_work(struct work_struct *work)
{
	struct engine_worker *worker = container_of(work, struct engine_worker, work);
	struct rove_engine *engine = worker->engine;

	engine_run_slice_in_process(engine);
	if (READ_ONCE(engine->length))
		engine_wake_worker(engine, worker->kind == WORKER_HOME ? WORKER_HOME : WORKER_AWAY);
}

static void engine_init(struct rove_engine *engine, int cpu)
{
	int kind;

	engine->cpu = cpu;
	INIT_CSD(&engine->call, engine_call_fn, engine);
	raw_spin_lock_init(&engine->lock);
	INIT_LIST_HEAD(&engine->jobs);
	hrtimer_setup(&engine->timer, engine_timer_fn, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_PINNED_SOFT);
	for (kind = 0; kind < WORKER_KINDS; kind++) {
		INIT_WORK(&engine->workers[kind].work, engine_work);
		engine->workers[kind].engine = engine;
		engine->workers[kind].kind = kind;
	}
}

/* The urgent worker can wake another, so its workqueue is drained first. */
static void engine_destroy_workqueues(void)
{
	int kind;

	for (kind = WORKER_URGENT; kind >= 0; kind--)
		if (workqueues[kind])
			destroy_workqueue(workqueues[kind]);
}

int rove_engines_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		engine_init(per_cpu_ptr(&engines, cpu), cpu);

	workqueues[WORKER_HOME] =
		alloc_workqueue("rove_home", WQ_MEM_RECLAIM | WQ_PERCPU | WQ_CPU_INTENSIVE, 0);
	workqueues[WORKER_AWAY] = alloc_workqueue("rove_away", WQ_MEM_RECLAIM | WQ_UNBOUND, 0);
	workqueues[WORKER_URGENT] =
		alloc_workqueue("rove", WQ_MEM_RECLAIM | WQ_UNBOUND | WQ_HIGHPRI, 0);
	if (workqueues[WORKER_HOME] && workqueues[WORKER_AWAY] && workqueues[WORKER_URGENT])
		return 0;
	engine_destroy_workqueues();
	return -ENOMEM;
}

/* Call once every QP has been destroyed. An empty engine starts neither a timer nor a worker. */
void rove_engines_exit(void)
{
	int cpu;

	/* Whoever added the last jobs may still be kicking, with BHs off, or have called a CPU. */
	synchronize_rcu();
	kick_all_cpus_sync();
	for_each_possible_cpu(cpu)
		hrtimer_cancel(&per_cpu(engines, cpu).timer);
	engine_destroy_workqueues();
}
