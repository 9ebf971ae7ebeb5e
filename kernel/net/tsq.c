// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * An skb may be freed after the module has gone, so the socket keeps the kernel's own
 * sk_write_space(). That wakes the socket's wait queue, and rove is called from there.
 */
#include <linux/sizes.h>

#include "net/tsq.h"

/*
 * The bounds of the limit. A reliable QP's can be high, as its congestion window also holds it
 * back. UC and UD must not fill a queue that drops silently.
 */
#define RELIABLE_LEAST		SZ_256K
#define RELIABLE_MOST		SZ_2M
#define UNRELIABLE_LEAST	SZ_2K
#define UNRELIABLE_MOST		SZ_256K
#define SHORT_WAIT_NS		(250 * NSEC_PER_USEC)
#define LONG_WAIT_NS		NSEC_PER_MSEC

/*
 * Called when the socket's skbs have been freed. That may be in any context, even within the task's
 * own call of the IP layer.
 */
static int tsq_wake(wait_queue_entry_t *wait, unsigned int mode, int flags, void *key)
{
	list_del_init(&wait->entry);
	rove_task_schedule(container_of(wait, struct rove_tsq, wait)->task, false);
	return 0;
}

static u32 tsq_least(const struct rove_tsq *tsq)
{
	return tsq->reliable ? RELIABLE_LEAST : UNRELIABLE_LEAST;
}

void rove_tsq_init(struct rove_tsq *tsq, struct sock *sk, struct rove_task *task, bool reliable)
{
	tsq->sk = sk;
	tsq->task = task;
	tsq->reliable = reliable;
	tsq->limit = tsq_least(tsq);
	init_waitqueue_func_entry(&tsq->wait, tsq_wake);
	INIT_LIST_HEAD(&tsq->wait.entry);
}

/* Call once the task has been stopped. */
void rove_tsq_release(struct rove_tsq *tsq)
{
	remove_wait_queue(sk_sleep(tsq->sk), &tsq->wait);
}

static void tsq_sleep(struct rove_tsq *tsq, struct rove_step *step)
{
	wait_queue_head_t *head = sk_sleep(tsq->sk);
	unsigned long flags;

	spin_lock_irqsave(&head->lock, flags);
	/*
	 * Until the task first waits, this flag saves each freed skb the call of sk_write_space().
	 * An skb that is being freed just now may still skip that call, so a timer covers the first
	 * wait.
	 */
	if (sock_flag(tsq->sk, SOCK_USE_WRITE_QUEUE)) {
		sock_reset_flag(tsq->sk, SOCK_USE_WRITE_QUEUE);
		rove_step_wake_by(step, step->now_ns + LONG_WAIT_NS);
	}
	WRITE_ONCE(tsq->sk->sk_sndbuf, tsq->limit);
	if (list_empty(&tsq->wait.entry))
		__add_wait_queue(head, &tsq->wait);
	spin_unlock_irqrestore(&head->lock, flags);
	/* Pairs with skwq_has_sleeper(): it sees the entry, or the caller sees the freed skbs. */
	smp_mb();
}

static void tsq_adapt(struct rove_tsq *tsq, u64 waited_ns)
{
	if (waited_ns > LONG_WAIT_NS)
		tsq->limit = max(tsq->limit / 2, tsq_least(tsq));
	else if (waited_ns < SHORT_WAIT_NS && rove_tsq_used(tsq) <= tsq->limit / 2)
		tsq->limit = min_t(u32, 2 * tsq->limit,
				   tsq->reliable ? RELIABLE_MOST : UNRELIABLE_MOST);
}

/* Return: whether the QP is at its limit. The task is then woken when skbs have been freed. */
bool rove_tsq_wait(struct rove_tsq *tsq, struct rove_step *step)
{
	if (rove_tsq_used(tsq) >= tsq->limit) {
		tsq->full_ns = tsq->full_ns ?: step->now_ns;
		tsq_sleep(tsq, step);
		if (rove_tsq_used(tsq) >= tsq->limit)
			return true;
	}
	if (tsq->full_ns)
		tsq_adapt(tsq, step->now_ns - tsq->full_ns);
	tsq->full_ns = 0;
	return false;
}
