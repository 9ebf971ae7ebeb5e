// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A library for LD_PRELOAD, which makes a poll that finds its CQ empty give up the CPU. A counted
 * guest has one CPU for both ends, and a program that spins would keep it for a whole time slice.
 * It treats every provider alike.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <sched.h>

static int (*providers_poll)(struct ibv_cq *cq, int count, struct ibv_wc *wc);

static int poll_or_yield(struct ibv_cq *cq, int count, struct ibv_wc *wc)
{
	int found = providers_poll(cq, count, wc);

	if (!found)
		sched_yield();
	return found;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	typeof(ibv_open_device) *open_device = dlsym(RTLD_NEXT, __func__);
	struct ibv_context *context = open_device(device);

	if (context) {
		providers_poll = context->ops.poll_cq;
		context->ops.poll_cq = poll_or_yield;
	}
	return context;
}
