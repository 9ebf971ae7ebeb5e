// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/cpumask.h>
#include <linux/ktime.h>

#include "cc/pacer.h"
#include "conn/conn.h"
#include "conn/trace.h"

/* As in TCP's TSO autosizing, a paced burst has at least two packets. */
#define MIN_BURST	2U
#define MAX_BURST	64U
/* A smaller change of the round trip is within the margin of rove_answer_time_ns(). */
#define RTT_CHANGE_NS	NSEC_PER_MSEC

/* @cwnd is all zeros. */
void rove_cwnd_init(struct rove_cwnd *cwnd, const struct rove_port *port,
		    const struct rove_path *path)
{
	int i;

	spin_lock_init(&cwnd->lock);
	for (i = 0; i < ROVE_QUEUES; i++)
		INIT_LIST_HEAD(&cwnd->queues[i]);
	rove_cc_start(&cwnd->cc, rove_cc_chosen(&port->settings.cc));
	cwnd->burst = MAX_BURST;
	cwnd->port = port;
	cwnd->path = *path;
}

/* Return: the queue whose turn it is, which is empty only if both are. */
static struct list_head *cwnd_next_queue(struct rove_cwnd *cwnd)
{
	struct list_head *new = &cwnd->queues[ROVE_QUEUE_NEW];
	struct list_head *busy = &cwnd->queues[ROVE_QUEUE_BUSY];

	return list_empty(new) || (cwnd->busy_is_next && !list_empty(busy)) ? busy : new;
}

/*
 * Reserves the free quanta for the QPs at the front, and wakes those but @running. A pacer lets
 * only one QP send at a time.
 */
static void cwnd_reserve(struct rove_cwnd *cwnd, const struct rove_cwnd_user *running)
{
	while (unlikely(!list_empty(cwnd_next_queue(cwnd)))) {
		struct list_head *queue = cwnd_next_queue(cwnd);
		struct rove_cwnd_user *user = list_first_entry(queue, struct rove_cwnd_user, link);
		u32 quantum = rove_cwnd_quantum(user);

		if (cwnd->in_flight + quantum > cwnd->cc.cwnd ||
		    cwnd->reservations >= (cwnd->cc.rate ? 1 : num_online_cpus()))
			return;
		list_del_init(&user->link);
		user->reserved = quantum;
		cwnd->reservations++;
		cwnd->busy_is_next = queue == &cwnd->queues[ROVE_QUEUE_NEW];
		WRITE_ONCE(cwnd->in_flight, cwnd->in_flight + quantum);
		if (user != running)
			rove_task_schedule_at_home(user->conn->req_task);
	}
}

/* Return: the silent QP that is to send next, or NULL. */
static struct rove_cwnd_user *cwnd_silent_front(struct rove_cwnd *cwnd)
{
	struct list_head *untried = &cwnd->queues[ROVE_QUEUE_UNTRIED];

	if (!list_empty(untried))
		return list_last_entry(untried, struct rove_cwnd_user, link);
	return list_first_entry_or_null(&cwnd->queues[ROVE_QUEUE_TRIED], struct rove_cwnd_user,
					link);
}

/* Takes the window's lock. Return: the silent QP that is next, for cwnd_unlock(). */
static struct rove_cwnd_user *cwnd_lock(struct rove_cwnd *cwnd)
	__acquires(&cwnd->lock)
{
	spin_lock(&cwnd->lock);
	return cwnd_silent_front(cwnd);
}

/*
 * Wakes the QPs at the front of the queues if they may have something to do, which includes
 * starting a timer. @running has just asked, and need not be woken.
 */
static void cwnd_unlock(struct rove_cwnd *cwnd, const struct rove_cwnd_user *old_silent,
			const struct rove_cwnd_user *running)
	__releases(&cwnd->lock)
{
	struct rove_cwnd_user *silent = cwnd_silent_front(cwnd);

	cwnd_reserve(cwnd, running);
	if (unlikely(silent) && silent != running && silent != old_silent)
		rove_task_schedule_at_home(silent->conn->req_task);
	WRITE_ONCE(cwnd->arbitrates, !list_empty(cwnd_next_queue(cwnd)) || cwnd->cc.rate);
	spin_unlock(&cwnd->lock);
}

/* This ends the user's lease, if it has one. */
static void cwnd_set_charge(struct rove_cwnd_user *user, u32 in_flight)
{
	u32 charged = user->silent ? 0 : in_flight + user->credit;

	WRITE_ONCE(user->cwnd->in_flight, user->cwnd->in_flight - user->charged + charged);
	user->charged = charged;
	user->cwnd->leases -= !!user->lease_ends_ns;
	user->lease_ends_ns = 0;
}

static bool cwnd_has_space_to_spare(const struct rove_cwnd *cwnd)
{
	u32 size = READ_ONCE(cwnd->cc.cwnd);

	return READ_ONCE(cwnd->in_flight) <= size - size / 4;
}

static void cwnd_offer_lease(struct rove_cwnd_user *user, u64 now_ns)
{
	struct rove_cwnd *cwnd = user->cwnd;

	if (cwnd->arbitrates || !rove_cwnd_is_free(user) || cwnd->leases >= num_online_cpus() ||
	    !cwnd_has_space_to_spare(cwnd))
		return;
	cwnd->leases++;
	user->lease_ends_ns = now_ns + ROVE_LEASE_NS;
}

/* The user gives up its place in a queue, or its reservation. */
static void cwnd_dequeue(struct rove_cwnd_user *user)
{
	if (!user->waits)
		return;
	list_del(&user->link);
	WRITE_ONCE(user->cwnd->in_flight, user->cwnd->in_flight - user->reserved);
	user->cwnd->reservations -= !!user->reserved;
	user->reserved = 0;
	user->waits = false;
}

/* Return: whether @time_ns has come. If not, the task is woken then. */
static bool cwnd_is_time(u64 time_ns, struct rove_step *step)
{
	if (step->now_ns < time_ns)
		rove_step_wake_by(step, time_ns);
	return step->now_ns >= time_ns;
}

static u32 cwnd_serve(struct rove_cwnd_user *user, struct rove_step *step)
{
	struct rove_cwnd *cwnd = user->cwnd;

	cwnd_reserve(cwnd, user);
	if (!user->reserved || (cwnd->cc.rate && !cwnd_is_time(cwnd->paced_ns, step)))
		return 0;
	/* The window may have been cut since. */
	user->credit = min(user->reserved, rove_cwnd_quantum(user));
	return user->credit;
}

/* Silent QPs send a window in a round trip. On a short path that is too often for tried ones. */
static u32 cwnd_serve_silent(struct rove_cwnd_user *user, u32 psns, struct rove_step *step)
{
	struct rove_cwnd *cwnd = user->cwnd;
	u64 window_ns = rove_cwnd_rtt_ns(user);

	if (user->tried || !window_ns)
		window_ns = max(window_ns, rove_answer_time_ns(0));
	if (user != cwnd_silent_front(cwnd) ||
	    !cwnd_is_time(cwnd->silent_ns + div_u64(window_ns * psns, cwnd->cc.cwnd), step))
		return 0;
	cwnd->silent_ns = step->now_ns;
	user->tried = true;
	return 1;
}

static void cwnd_enqueue(struct rove_cwnd_user *user)
{
	enum rove_cwnd_queue queue = user->backlogged ? ROVE_QUEUE_BUSY : ROVE_QUEUE_NEW;

	if (user->silent)
		queue = user->tried ? ROVE_QUEUE_TRIED : ROVE_QUEUE_UNTRIED;
	if (!user->waits)
		list_add_tail(&user->link, &user->cwnd->queues[queue]);
	user->waits = true;
	user->backlogged = true;
}

u32 rove_cwnd_take_slow(struct rove_cwnd_user *user, u32 in_flight, u32 psns,
			struct rove_step *step)
{
	struct rove_cwnd *cwnd = user->cwnd;
	struct rove_cwnd_user *silent = cwnd_lock(cwnd);
	u32 granted = 0;

	if (!cwnd->in_flight && cwnd->acked_ns &&
	    rove_cwnd_unacked_ns(user, step->now_ns) >= ROVE_CWND_IDLE_NS)
		rove_cc_start(&cwnd->cc, cwnd->cc.ops);
	cwnd_set_charge(user, in_flight);

	if (!user->waits && !user->silent && !cwnd->arbitrates && cwnd->in_flight < cwnd->cc.cwnd) {
		granted = cwnd->cc.cwnd - cwnd->in_flight;
	} else if (user->silent && in_flight >= cwnd->cc.cwnd) {
		cwnd_dequeue(user);
	} else {
		cwnd_enqueue(user);
		granted = user->silent ? cwnd_serve_silent(user, psns, step) :
					 cwnd_serve(user, step);
		if (granted)
			cwnd_dequeue(user);
		cwnd_set_charge(user, in_flight);
	}
	cwnd_unlock(cwnd, silent, user);
	return granted;
}

void rove_cwnd_charge_slow(struct rove_cwnd_user *user, u32 in_flight, u32 sent, bool goes_on,
			   u64 now_ns)
{
	struct rove_cwnd *cwnd = user->cwnd;
	struct rove_cwnd_user *silent;

	/* rove_cwnd_take_slow() has just charged it. */
	if (user->waits && goes_on)
		return;

	silent = cwnd_lock(cwnd);
	/* Repairs and probes do not wait for the pacer, but new packets then wait the longer. */
	if (unlikely(cwnd->cc.rate) && sent)
		cwnd->paced_ns = rove_pacer_next(cwnd->paced_ns, now_ns, sent * user->conn->mtu,
						 &cwnd->cc);
	user->credit = goes_on ? user->credit - min(sent, user->credit) : 0;
	cwnd_dequeue(user);
	cwnd_set_charge(user, in_flight);
	if (sent)
		cwnd_offer_lease(user, now_ns);
	cwnd_unlock(cwnd, silent, NULL);
}

/* The requester has stopped, for a while or for good, so others must not wait for its ACKs. */
void rove_cwnd_leave(struct rove_cwnd_user *user)
{
	if (!user->cwnd)
		return;
	rove_cwnd_charge_slow(user, 0, 0, false, 0);
	user->backlogged = false;
	user->silent = false;
	user->tried = false;
}

/* Call before the algorithm hears of any event, as the settings may have chosen another. */
static struct rove_cc_env cwnd_prepare_cc(const struct rove_cwnd_user *user, u64 now_ns)
{
	const struct rove_cc_settings *settings = &user->cwnd->port->settings.cc;
	const struct rove_cc_ops *ops = rove_cc_chosen(settings);

	if (unlikely(user->cwnd->cc.ops != ops))
		rove_cc_start(&user->cwnd->cc, ops);
	return (struct rove_cc_env){
		.settings = settings,
		.now_ns = now_ns,
		.mtu = user->conn->mtu,
		.in_flight = user->cwnd->in_flight,
		.ack_timeout = user->conn->timeout,
	};
}

/* The algorithm has been called. Publishes what those who take no lock need of its answer. */
static void cwnd_on_answer(const struct rove_cwnd_user *user)
{
	struct rove_cwnd *cwnd = user->cwnd;
	u32 burst = MAX_BURST;

	if (unlikely(cwnd->cc.rate))
		burst = clamp(rove_pacer_quota(&cwnd->cc, user->conn->mtu), MIN_BURST, MAX_BURST);
	WRITE_ONCE(cwnd->burst, burst);
	WRITE_ONCE(cwnd->is_paced, cwnd->cc.rate);
	trace_rove_window(cwnd);
}

/*
 * A window that has space to spare need not grow. It needs the ACKs of a lease only to learn
 * that the round trip has changed, and now and then that the peer is alive.
 */
static bool cwnd_needs_ack(const struct rove_cwnd_user *user, const struct rove_ack *ack,
			   u64 now_ns)
{
	s64 rtt_change_ns = (s64)ack->rtt_ns - rove_cwnd_rtt_ns(user);

	return !rove_cwnd_has_lease(user, now_ns) || !cwnd_has_space_to_spare(user->cwnd) ||
	       (ack->rtt_ns && abs(rtt_change_ns) > RTT_CHANGE_NS) ||
	       rove_cwnd_unacked_ns(user, now_ns) >= ROVE_CWND_IDLE_NS / 4;
}

static void cwnd_add_ack(struct rove_cwnd_user *user, const struct rove_ack *ack, u64 now_ns)
{
	struct rove_cwnd *cwnd = user->cwnd;
	struct rove_cwnd_user *silent = cwnd_lock(cwnd);
	struct rove_cc_env env = cwnd_prepare_cc(user, now_ns);

	if (ack->rtt_ns)
		rove_rtt_add(&cwnd->cc.rtt, ack);
	if (unlikely(user->silent)) {
		cwnd_dequeue(user);
		user->silent = false;
		user->tried = false;
		env.in_flight += ack->packets;
	}
	cwnd->cc.ops->on_ack(&cwnd->cc, &env, ack->packets);
	cwnd_on_answer(user);
	WRITE_ONCE(cwnd->acked_ns, now_ns);
	cwnd_unlock(cwnd, silent, user);
}

/* A step of the task must follow, which asks for the window again if it needs to. */
void rove_cwnd_on_ack(struct rove_cwnd_user *user, const struct rove_ack *ack, u64 now_ns)
{
	if (ack->rtt_ns)
		user->sampled_ns = now_ns;
	if (cwnd_needs_ack(user, ack, now_ns))
		cwnd_add_ack(user, ack, now_ns);
}

void rove_cwnd_on_loss(struct rove_cwnd_user *user, enum rove_loss loss, u64 now_ns)
{
	struct rove_cwnd *cwnd = user->cwnd;
	struct rove_cwnd_user *silent = cwnd_lock(cwnd);
	struct rove_cc_env env = cwnd_prepare_cc(user, now_ns);

	cwnd->cc.ops->on_loss(&cwnd->cc, &env, loss);
	cwnd_on_answer(user);
	cwnd_unlock(cwnd, silent, NULL);
}

void rove_cwnd_on_mark(struct rove_cwnd_user *user, u64 now_ns)
{
	struct rove_cwnd *cwnd = user->cwnd;
	struct rove_cwnd_user *silent = cwnd_lock(cwnd);
	struct rove_cc_env env = cwnd_prepare_cc(user, now_ns);

	cwnd->cc.ops->on_mark(&cwnd->cc, &env);
	cwnd_on_answer(user);
	cwnd_unlock(cwnd, silent, NULL);
}

static void cwnd_silence_queue(struct rove_cwnd *cwnd, enum rove_cwnd_queue queue)
{
	struct rove_cwnd_user *user;

	list_for_each_entry(user, &cwnd->queues[queue], link)
		WRITE_ONCE(user->silent, true);
	list_splice_tail_init(&cwnd->queues[queue], &cwnd->queues[ROVE_QUEUE_UNTRIED]);
}

/* The user's packets have gone unanswered for rove_answer_time_ns(). */
void rove_cwnd_on_silence(struct rove_cwnd_user *user, u64 now_ns)
{
	struct rove_cwnd *cwnd = user->cwnd;
	struct rove_cwnd_user *silent = cwnd_lock(cwnd);

	cwnd_dequeue(user);
	user->silent = true;
	user->credit = 0;
	cwnd_set_charge(user, 0);
	if (now_ns >= cwnd->acked_ns + rove_answer_time_ns(rove_cwnd_rtt_ns(user))) {
		cwnd_silence_queue(cwnd, ROVE_QUEUE_BUSY);
		cwnd_silence_queue(cwnd, ROVE_QUEUE_NEW);
	}
	cwnd_unlock(cwnd, silent, NULL);
}
