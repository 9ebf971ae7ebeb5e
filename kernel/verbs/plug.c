// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A program that posts request after request, each alone, would pay for a
 * system call, a trip down the stack and an ACK every time. So a doorbell that
 * comes hard on the heels of another plugs its QP: the ring asks for no more
 * doorbells, and all that gathers in it leaves together. That happens at this
 * CPU's next doorbell, or after as long as one send takes, whichever is first.
 *
 * A program that waits for each request gains nothing by this. Every plug that
 * gathers too little doubles the number of doorbells that go straight through.
 */
#include <linux/percpu.h>

#include "compat/hrtimer.h"
#include "compat/local_lock.h"
#include "verbs/plug.h"

#define LONGEST_WAIT_NS		25000
/* With fewer, the timer costs what the batch saves. */
#define WORTHWHILE_REQUESTS	3
#define LONGEST_BACKOFF		1023U
/* A stream is expected to go on for this long after a batch, which takes time to deliver. */
#define STREAM_PAUSE_NS		NSEC_PER_MSEC
/* After a pause like this it may be another program, and cold caches cost more than a wait. */
#define FORGET_NS		(10 * NSEC_PER_MSEC)

struct plug {
	local_lock_t lock;	/* for putting a QP in: PREEMPT_RT preempts with BHs off */
	struct rove_qp *qp;	/* who takes it out has its reference, and sends */
	u32 tail;		/* of its ring when it was plugged */
	struct hrtimer timer;

	/* Mere hints, which a task that has been preempted or moved may write late. */
	u64 streak_ends_ns;	/* a doorbell before this is part of a streak */
	u32 wait_ns;		/* how long the last one that went straight through took */
	u32 backoff;
	u32 to_skip;
};

static DEFINE_PER_CPU(struct plug, plugs) = { .lock = INIT_LOCAL_LOCK(lock) };

static void unplug(struct plug *plug, u64 now)
{
	struct rove_qp *qp = xchg(&plug->qp, NULL);

	if (!qp)
		return;

	if (rove_ring_tail(&qp->req.sq.ring) - plug->tail + 1 >= WORTHWHILE_REQUESTS) {
		plug->streak_ends_ns = now + STREAM_PAUSE_NS;
		plug->backoff = 0;
	} else {
		plug->streak_ends_ns = now + plug->wait_ns;
		plug->to_skip = plug->backoff;
		plug->backoff = min(2 * plug->backoff + 1, LONGEST_BACKOFF);
	}
	rove_qp_doorbell(qp);
	rove_qp_put(qp);
}

static enum hrtimer_restart wait_ended(struct hrtimer *timer)
{
	unplug(container_of(timer, struct plug, timer), ktime_get_ns());
	return HRTIMER_NORESTART;
}

/* Return: whether the timer will see to the QP. */
static bool try_to_plug(struct rove_qp *qp)
{
	struct plug *plug;
	bool plugged;

	spin_lock_bh(&qp->req.lock);
	local_lock_nested_bh(&plugs.lock);
	plug = this_cpu_ptr(&plugs);
	plugged = rove_qp_state(qp) == IB_QPS_RTS && !plug->qp && rove_users_enter(&qp->users);
	if (plugged) {
		rove_ring_watch(&qp->req.sq.ring);
		plug->tail = rove_ring_tail(&qp->req.sq.ring);
		/* Pairs with the xchg() in unplug(), which may be on another CPU. */
		smp_store_release(&plug->qp, qp);
		hrtimer_start(&plug->timer, plug->wait_ns, HRTIMER_MODE_REL_PINNED_SOFT);
	}
	local_unlock_nested_bh(&plugs.lock);
	spin_unlock_bh(&qp->req.lock);
	return plugged;
}

static bool should_plug(struct plug *plug, u64 now)
{
	u32 to_skip = READ_ONCE(plug->to_skip);

	if (now >= plug->streak_ends_ns + FORGET_NS) {
		plug->backoff = 0;
		plug->to_skip = 0;
	}
	if (now >= plug->streak_ends_ns)
		return false;
	if (to_skip)
		plug->to_skip = to_skip - 1;
	return !to_skip;
}

/* Like rove_qp_doorbell(), but it may wait for more requests. */
void rove_plug_doorbell(struct rove_qp *qp)
{
	struct plug *plug = raw_cpu_ptr(&plugs);
	const struct rove_qp *plugged = READ_ONCE(plug->qp);
	u64 done, now = ktime_get_ns();

	if (plugged) {
		/* In this order, a QP that is plugged meanwhile is either sent or timed. */
		hrtimer_try_to_cancel(&plug->timer);
		unplug(plug, now);
	}
	if (plugged != qp && should_plug(plug, now) && try_to_plug(qp))
		return;

	rove_qp_doorbell(qp);
	if (plugged)
		return;
	done = ktime_get_ns();
	plug->wait_ns = min_t(u64, done - now, LONGEST_WAIT_NS);
	plug->streak_ends_ns = done + plug->wait_ns;
}

static bool holds_qp_of(struct plug *plug, const struct ib_pd *pd)
{
	const struct rove_qp *qp;
	bool holds;

	rcu_read_lock();
	/* Pairs with the xchg() in unplug(): a timer that took the QP is seen to be running. */
	qp = smp_load_acquire(&plug->qp);
	holds = qp && qp->pd == pd;
	rcu_read_unlock();
	return holds;
}

/*
 * An adapter is quicker than any verb, so programs take away what a request
 * needs as soon as they have posted it. Such a verb calls this first, in
 * process context.
 */
void rove_plugs_flush(const struct ib_pd *pd)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct plug *plug = per_cpu_ptr(&plugs, cpu);

		if (holds_qp_of(plug, pd) || hrtimer_callback_running(&plug->timer)) {
			hrtimer_cancel(&plug->timer);
			unplug(plug, ktime_get_ns());
		}
	}
}

void rove_plugs_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		hrtimer_setup(&per_cpu(plugs, cpu).timer, wait_ended, CLOCK_MONOTONIC,
			      HRTIMER_MODE_REL_PINNED_SOFT);
}

/* Call once every QP has been destroyed. */
void rove_plugs_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		hrtimer_cancel(&per_cpu(plugs, cpu).timer);
}
