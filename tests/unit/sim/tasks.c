// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Like the real tasks, these are run again by the earliest time that a step has asked for. */
#include "state.h"

void rove_task_init(struct rove_task *task, rove_task_fn *fn)
{
	task->fn = fn;
	the_sim->tasks[the_sim->task_count++].task = task;
}

void rove_task_run(struct rove_task *task)
{
	struct sim_task *each = the_sim->tasks;

	while (each->task != task)
		each++;
	each->runnable = true;
}

void rove_task_schedule(struct rove_task *task, bool urgent)
{
	rove_task_run(task);
}

void rove_task_schedule_at_home(struct rove_task *task)
{
	rove_task_run(task);
}

void rove_task_stop(struct rove_task *task)
{
}

void sim_step_tasks(struct sim *sim)
{
	u32 i;

	for (i = 0; i < sim->task_count; i++) {
		struct sim_task *each = &sim->tasks[i];
		struct rove_step step = {};

		if (each->wake_ns && each->wake_ns <= sim_now_ns) {
			each->runnable = true;
			each->wake_ns = 0;
		}
		if (!each->runnable)
			continue;
		each->runnable = false;
		sim->running = i / 2;
		if (each->task->fn(each->task, &step) == ROVE_TASK_MORE)
			each->runnable = true;
		else
			each->wake_ns = min_not_zero(each->wake_ns, step.wake_ns);
	}
}
