/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The congestion window that all reliable QPs to one peer share. It counts their packets in
 * flight, and the READ responses that they have asked for.
 *
 * While the window has space, a QP takes what it needs without a lock. A QP that finds none
 * joins a queue, and from then on so does every other, until the queues are empty. When a quantum
 * of packets is free, it is reserved for the QP at the front. That QP is woken, sends so many, and
 * joins the back. As many QPs can have a reservation as there are CPUs. If each had to run before
 * the next was woken, the window would stay half empty, and the queues would never drain.
 * As in fq_codel, QPs that have been idle have a queue of their own, so that a lone request does
 * not wait behind a crowd. The two queues are served alternately.
 *
 * QPs on different CPUs should not all write to the window for each message. So while nobody is
 * waiting and a quarter of the window is free, a QP can have a lease: it stays charged for the most
 * that it has had in flight, and need not say how much of that it is using. The lease ends when
 * the QP pauses, or at its next step once the window is contended. There is at most one lease for
 * each CPU, because the window grows to cover them.
 *
 * The QP at the far end may be dead while its host is alive. Its packets have then left the
 * network, although no ACK says so. So a QP that has waited too long for an answer becomes
 * silent: it takes no part in the window, and sends single packets until one is answered. If the
 * peer has answered no QP for that long, all QPs that are waiting become silent at once, or each
 * dead one would hold up the window in its turn.
 *
 * Silent QPs have two queues too. The first packet of each is sent at the window's rate, newest QP
 * first, which soon finds the live ones. Their later packets are sent in order, and at a low rate.
 *
 * Every function needs the lock of the requester that owns @user.
 */
#ifndef ROVE_CONN_CWND_H
#define ROVE_CONN_CWND_H

#include <linux/spinlock.h>

#include "object/port.h"
#include "sched/task.h"

/* After this long without an ACK, the window no longer says what the path can take. */
#define ROVE_CWND_IDLE_NS	NSEC_PER_SEC
/* A lease lasts for this long after the QP has last sent. */
#define ROVE_LEASE_NS		(2 * NSEC_PER_MSEC)
/* A QP with nothing in flight needs a new sample of the round trip only this often. */
#define ROVE_IDLE_SAMPLE_NS	(200 * NSEC_PER_USEC)

enum rove_cwnd_queue {
	ROVE_QUEUE_NEW,
	ROVE_QUEUE_BUSY,
	ROVE_QUEUE_UNTRIED,	/* silent QPs that have sent nothing since they became so */
	ROVE_QUEUE_TRIED,
	ROVE_QUEUES
};

struct rove_cwnd {
	/* QPs read these, and the answers at the start of cc, without the lock: one cache line. */
	u64 acked_ns;		/* when the peer last acknowledged something */
	u32 in_flight;		/* the sum of its users' charges and reservations */
	u8 burst;		/* the most packets in a quantum */
	bool arbitrates;	/* QPs are waiting for the window, or it is paced */
	bool is_paced;
	struct rove_cc cc;

	spinlock_t lock;	/* taken with BHs off, after a QP's; guards all that changes */
	u32 leases;
	u32 reservations;
	bool busy_is_next;	/* of the two queues that are served alternately */
	u64 paced_ns;		/* when pacing lets the next packet go */
	u64 silent_ns;		/* when a silent QP last sent */
	struct list_head queues[ROVE_QUEUES];

	const struct rove_port *port;
	struct rove_path path;	/* whose flow label and hop limit mean nothing */
};

/* One requester's part in the window. */
struct rove_cwnd_user {
	struct rove_cwnd *cwnd;
	const struct rove_conn *conn;
	u32 charged;		/* its packets in flight, and its credit; or its lease */
	u32 credit;		/* what is left of its quantum */
	u64 lease_ends_ns;	/* 0 if it has no lease */
	u64 sampled_ns;		/* when one of its packets was last timed */
	bool waits;		/* it is in a queue, or has yet to take its reservation */
	bool backlogged;	/* it has had to wait since it was last idle */
	bool tried;		/* it has sent a packet since it became silent */

	/* Under the window's lock. While the user waits, other QPs may change them. */
	struct list_head link;
	u32 reserved;
	bool silent;
};

void rove_cwnd_init(struct rove_cwnd *cwnd, const struct rove_port *port,
		    const struct rove_path *path);
u32 rove_cwnd_take_slow(struct rove_cwnd_user *user, u32 in_flight, u32 psns,
			struct rove_step *step);
void rove_cwnd_charge_slow(struct rove_cwnd_user *user, u32 in_flight, u32 sent, bool goes_on,
			   u64 now_ns);
void rove_cwnd_leave(struct rove_cwnd_user *user);

void rove_cwnd_on_ack(struct rove_cwnd_user *user, const struct rove_ack *ack, u64 now_ns);
void rove_cwnd_on_loss(struct rove_cwnd_user *user, enum rove_loss loss, u64 now_ns);
void rove_cwnd_on_mark(struct rove_cwnd_user *user, u64 now_ns);
void rove_cwnd_on_silence(struct rove_cwnd_user *user, u64 now_ns);

/* The rest read the window without its lock. Racing CPUs may each overfill it by one train. */
static inline u32 rove_cwnd_size(const struct rove_cwnd_user *user)
{
	return READ_ONCE(user->cwnd->cc.cwnd);
}

static inline u32 rove_cwnd_cuts(const struct rove_cwnd_user *user)
{
	return READ_ONCE(user->cwnd->cc.cuts);
}

/* Return: the mean of the round trips that no probe can have lengthened, or 0 if there is none. */
static inline u32 rove_cwnd_srtt_ns(const struct rove_cwnd_user *user)
{
	return READ_ONCE(user->cwnd->cc.rtt.smoothed_ns);
}

/*
 * Return: the round trip to expect, or 0 if no QP has timed one. When a queue builds up quickly,
 * every packet is probed before its ACK comes, and then only the latest sample shows the queue.
 */
static inline u32 rove_cwnd_rtt_ns(const struct rove_cwnd_user *user)
{
	return max(rove_cwnd_srtt_ns(user), READ_ONCE(user->cwnd->cc.rtt.latest_ns));
}

/* Return: for how long the peer has acknowledged nothing of any QP's. */
static inline u64 rove_cwnd_unacked_ns(const struct rove_cwnd_user *user, u64 now_ns)
{
	return now_ns - min(READ_ONCE(user->cwnd->acked_ns), now_ns);
}

/*
 * Return: how long an answer may take before its absence means something. The margin covers
 * interrupt moderation and the peer's scheduler. An unknown round trip is taken for half of it.
 */
static inline u64 rove_answer_time_ns(u32 rtt_ns)
{
	const u64 margin_ns = 2 * NSEC_PER_MSEC;

	return margin_ns + (rtt_ns ? 2ULL * rtt_ns : margin_ns);
}

/*
 * Return: how many packets a QP sends when its turn comes. A quarter of the window keeps that
 * moving, and more than a train would save no work. A paced window needs shorter bursts.
 */
static inline u32 rove_cwnd_quantum(const struct rove_cwnd_user *user)
{
	return clamp_t(u32, rove_cwnd_size(user) / 4, 1, READ_ONCE(user->cwnd->burst));
}

static inline bool rove_cwnd_is_paced(const struct rove_cwnd_user *user)
{
	return READ_ONCE(user->cwnd->is_paced);
}

static inline bool rove_cwnd_arbitrates(const struct rove_cwnd_user *user)
{
	return READ_ONCE(user->cwnd->arbitrates);
}

/* Is the user neither waiting nor silent, nor in the middle of a quantum? */
static inline bool rove_cwnd_is_free(const struct rove_cwnd_user *user)
{
	return !user->waits && !user->credit && !user->silent;
}

static inline bool rove_cwnd_is_silent(const struct rove_cwnd_user *user)
{
	return READ_ONCE(user->silent);
}

/* Return: the packets that other QPs have in flight. */
static inline u32 rove_cwnd_others(const struct rove_cwnd_user *user)
{
	return READ_ONCE(user->cwnd->in_flight) - user->charged;
}

static inline bool rove_cwnd_has_lease(const struct rove_cwnd_user *user, u64 now_ns)
{
	return now_ns < user->lease_ends_ns && !rove_cwnd_arbitrates(user);
}

/* Timing every request would cost 2% of a small one. The user has @in_flight packets. */
static inline bool rove_cwnd_wants_sample(const struct rove_cwnd_user *user, u32 in_flight,
					  u64 now_ns)
{
	return in_flight || (!user->lease_ends_ns && READ_ONCE(user->cwnd->in_flight)) ||
	       rove_cwnd_size(user) < ROVE_CWND_INITIAL ||
	       now_ns - user->sampled_ns >= ROVE_IDLE_SAMPLE_NS;
}

/*
 * The user has @in_flight packets, and wants to send one that takes @psns of the window.
 * Return: how many PSNs it may send. It may send that one if this is not 0. Otherwise it is
 * woken by its own ACK, or from a queue.
 */
static inline u32 rove_cwnd_take(struct rove_cwnd_user *user, u32 in_flight, u32 psns,
				 struct rove_step *step)
{
	if (likely(rove_cwnd_is_free(user) && !rove_cwnd_arbitrates(user) &&
		   rove_cwnd_unacked_ns(user, step->now_ns) < ROVE_CWND_IDLE_NS)) {
		u32 others = rove_cwnd_others(user), size = rove_cwnd_size(user);

		if (likely(others + in_flight + psns <= size))
			return size - others - in_flight;
		if (!others && in_flight)
			return 0;
	}
	return user->credit ?: rove_cwnd_take_slow(user, in_flight, psns, step);
}

/*
 * Ends a step, in which the user has @sent so many PSNs of what it took. Unless it @goes_on, it
 * gives up the rest of its quantum, or its place in a queue.
 */
static inline void rove_cwnd_charge(struct rove_cwnd_user *user, u32 in_flight, u32 sent,
				    bool goes_on, struct rove_step *step)
{
	if (rove_cwnd_has_lease(user, step->now_ns) && in_flight <= user->charged) {
		if (sent)
			user->lease_ends_ns = step->now_ns + ROVE_LEASE_NS;
	} else if (sent || in_flight != user->charged || user->lease_ends_ns ||
		   !rove_cwnd_is_free(user)) {
		rove_cwnd_charge_slow(user, in_flight, sent, goes_on, step->now_ns);
	}
	rove_step_wake_by(step, user->lease_ends_ns);
}

/* Every request of the user's has completed. */
static inline void rove_cwnd_go_idle(struct rove_cwnd_user *user, struct rove_step *step)
{
	user->backlogged = false;
	rove_cwnd_charge(user, 0, 0, false, step);
}

#endif /* ROVE_CONN_CWND_H */
