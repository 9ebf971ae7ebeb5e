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
#ifndef ROVE_NET_ROOM_H
#define ROVE_NET_ROOM_H

#include <net/sock.h>

#include "sched/task.h"

/* Bytes are the skbs' truesize. */
struct rove_room {
	struct sock *sk;
	u32 limit;
	u64 full_ns;		/* since when the task has been waiting, or 0 */
	bool reliable;
	struct rove_task *task;
	wait_queue_entry_t wait;	/* under the lock of the socket's wait queue */
};

void rove_room_init(struct rove_room *room, struct sock *sk, struct rove_task *task, bool reliable);
void rove_room_release(struct rove_room *room);
bool rove_room_wait(struct rove_room *room, struct rove_step *step);

static inline u32 rove_room_used(const struct rove_room *room)
{
	return sk_wmem_alloc_get(room->sk);
}

/* If not, rove_room_wait() decides. */
static inline bool rove_room_is_ample(const struct rove_room *room)
{
	return !room->full_ns && rove_room_used(room) < room->limit;
}

#endif /* ROVE_NET_ROOM_H */
