/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * An engine is one CPU's queue of the jobs that nobody is running on the spot:
 * tasks that have used up their budget, or that a timer or another QP has woken.
 * They take turns, first come first served.
 */
#ifndef ROVE_SCHED_ENGINE_H
#define ROVE_SCHED_ENGINE_H

#include <linux/list.h>

struct rove_engine;

struct rove_job {
	/* Called with BHs off and IRQs on, once for each rove_engine_add(). */
	void (*run)(struct rove_job *job, struct rove_engine *engine);
	/* Written under the lock of the engine that it is queued on. */
	struct rove_engine *engine;
	struct list_head link;
};

/* These may be called in any context. After adding a job, kick the engine or poll it. */
struct rove_engine *rove_engine_here(void);
void rove_engine_add(struct rove_engine *engine, struct rove_job *job);
bool rove_engine_cancel(struct rove_job *job);
void rove_engine_kick(struct rove_engine *engine, bool urgent);
void rove_engine_kick_there(struct rove_engine *engine);

/* Call from a timer's softirq. */
void rove_engine_poll(struct rove_engine *engine);

/* Call in process context. */
bool rove_engine_help(void);

int rove_engines_init(void);
void rove_engines_exit(void);

#endif /* ROVE_SCHED_ENGINE_H */
