/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Limits how much one direction of a QP has in this host's qdiscs and transmit rings,
 * as TCP Small Queues does. Its skbs are charged to the QP's socket. At the limit the
 * task sleeps, and is woken when half of them have been freed. The limit follows the
 * link, so that this takes under a millisecond: long enough to cover a NIC's interrupt
 * moderation, and too short for CoDel to drop anything.
 *
 * The direction's lock serializes all calls.
 */
#ifndef ROVE_NET_TSQ_H
#define ROVE_NET_TSQ_H

#include <net/sock.h>

#include "sched/task.h"

/* Bytes are the skbs' truesize. */
struct rove_tsq {
	struct sock *sk;
	u32 limit;
	u64 full_ns;		/* since when the task has been waiting, or 0 */
	bool reliable;
	struct rove_task *task;
	wait_queue_entry_t wait;	/* under the lock of the socket's wait queue */
};

void rove_tsq_init(struct rove_tsq *tsq, struct sock *sk, struct rove_task *task, bool reliable);
void rove_tsq_release(struct rove_tsq *tsq);
bool rove_tsq_wait(struct rove_tsq *tsq, struct rove_step *step);

static inline u32 rove_tsq_used(const struct rove_tsq *tsq)
{
	return sk_wmem_alloc_get(tsq->sk);
}

/* Return: true if the QP may certainly send. Otherwise rove_tsq_wait() decides. */
static inline bool rove_tsq_is_open(const struct rove_tsq *tsq)
{
	return !tsq->full_ns && rove_tsq_used(tsq) < tsq->limit;
}

#endif /* ROVE_NET_TSQ_H */
