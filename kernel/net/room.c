// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * An skb may be freed after the module has gone, so the socket keeps the kernel's own
 * sk_write_space(). That wakes the socket's wait queue, and rove is called from there.
 */
#include <linux/sizes.h>

#include "net/room.h"

/* A reliable QP has its window as well. The others must not fill a queue that drops silently. */
#define RELIABLE_LEAST		SZ_256K
#define RELIABLE_MOST		SZ_2M
#define UNRELIABLE_LEAST	SZ_2K
#define UNRELIABLE_MOST		SZ_256K
#define SHORT_WAIT_NS		(250 * NSEC_PER_USEC)
#define LONG_WAIT_NS		NSEC_PER_MSEC

/* Any context, including the task's own call of the IP layer. */
static int room_wake(wait_queue_entry_t *wait, unsigned int mode, int flags, void *key)
{
	list_del_init(&wait->entry);
	rove_task_schedule(container_of(wait, struct rove_room, wait)->task, false);
	return 0;
}

static u32 room_least(const struct rove_room *room)
{
	return room->reliable ? RELIABLE_LEAST : UNRELIABLE_LEAST;
}

void rove_room_init(struct rove_room *room, struct sock *sk, struct rove_task *task, bool reliable)
{
	room->sk = sk;
	room->task = task;
	room->reliable = reliable;
	room->limit = room_least(room);
	init_waitqueue_func_entry(&room->wait, room_wake);
	INIT_LIST_HEAD(&room->wait.entry);
}

/* The task has been stopped. */
void rove_room_release(struct rove_room *room)
{
	remove_wait_queue(sk_sleep(room->sk), &room->wait);
}

static void room_sleep(struct rove_room *room, struct rove_step *step)
{
	wait_queue_head_t *head = sk_sleep(room->sk);
	unsigned long flags;

	spin_lock_irqsave(&head->lock, flags);
	/*
	 * Until the first wait, this flag saves each freed skb the call. One that is
	 * being freed just now may still miss it.
	 */
	if (sock_flag(room->sk, SOCK_USE_WRITE_QUEUE)) {
		sock_reset_flag(room->sk, SOCK_USE_WRITE_QUEUE);
		rove_step_wake_by(step, step->now_ns + LONG_WAIT_NS);
	}
	WRITE_ONCE(room->sk->sk_sndbuf, room->limit);
	if (list_empty(&room->wait.entry))
		__add_wait_queue(head, &room->wait);
	spin_unlock_irqrestore(&head->lock, flags);
	/* Pairs with skwq_has_sleeper(): it sees the entry, or the caller sees the room. */
	smp_mb();
}

static void room_adapt(struct rove_room *room, u64 waited_ns)
{
	if (waited_ns > LONG_WAIT_NS)
		room->limit = max(room->limit / 2, room_least(room));
	else if (waited_ns < SHORT_WAIT_NS && rove_room_used(room) <= room->limit / 2)
		room->limit = min_t(u32, 2 * room->limit,
				    room->reliable ? RELIABLE_MOST : UNRELIABLE_MOST);
}

/* Return: whether there is no room, and the task is going to be woken when there is. */
bool rove_room_wait(struct rove_room *room, struct rove_step *step)
{
	if (rove_room_used(room) >= room->limit) {
		room->full_ns = room->full_ns ?: step->now_ns;
		room_sleep(room, step);
		if (rove_room_used(room) >= room->limit)
			return true;
	}
	if (room->full_ns)
		room_adapt(room, step->now_ns - room->full_ns);
	room->full_ns = 0;
	return false;
}
