/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A completion queue: the transport produces, and the provider or a kernel client consumes. */
#ifndef ROVE_OBJECT_CQ_H
#define ROVE_OBJECT_CQ_H

#include <linux/hrtimer.h>
#include <rdma/ib_verbs.h>

#include "object/ring_buf.h"

struct rove_cq {
	struct ib_cq ibcq;
	struct rove_user *user;
	bool timestamps;
	s64 clock_offset_ns;	/* of CLOCK_MONOTONIC, in the time namespace of its program */
	bool ignores_overrun;	/* when it is full, completions are lost and nothing fails */
	u32 comp_vector;
	u32 napi_id;	/* of the NIC's queue that brought the latest completion, or 0; no lock */

	/* Taken with BHs off. Guards all below, and serializes the handlers. */
	spinlock_t push_lock;
	struct rove_ring_buf *buf;	/* NULL once the CQ has been released */
	struct rove_ring ring;
	u32 tail;
	u32 solicited_tail;	/* the tail after the latest solicited or failed completion */
	u32 events;	/* completion events that have been sent */
	u32 lost;	/* completions that have found it full */
	bool pretends_full;	/* an injected fault makes the next push find it full */
	u32 capacity;	/* the ring's depth or, if strict, what was asked for */
	bool strict;
	bool wants_busy_poll;	/* the true value of control->busy_poll; read without the lock */
	/* Moderation: an event waits for this many completions, but no longer than this. */
	u16 event_count;
	u16 event_period_us;
	u32 unreported;	/* completions whose event is waiting */
	struct hrtimer timer;

	/* Taken with IRQs off, by kernel consumers only. Guards the shared head. */
	spinlock_t poll_lock;

	struct mutex resize_lock;	/* guards next_ring, and keeps the ring's layout */
	struct rove_next_ring next_ring;
};

static inline struct rove_cq *to_rove_cq(struct ib_cq *ibcq)
{
	return container_of(ibcq, struct rove_cq, ibcq);
}

static inline u32 rove_cq_capacity(const struct rove_cq *cq)
{
	return READ_ONCE(cq->capacity);
}

void rove_cq_overrun(struct rove_cq *cq);
int rove_cq_init(struct rove_cq *cq, struct ib_ucontext *ucontext, u32 entries);
int rove_cq_resize(struct rove_cq *cq, u32 entries);
void rove_cq_moderate(struct rove_cq *cq, u16 count, u16 period_us);
void rove_cq_release(struct rove_cq *cq);
bool rove_cq_push(struct rove_cq *cq, struct rove_cqe *cqes, u32 count, bool solicited);
void rove_cq_notify_held(struct rove_cq *cq);
void rove_cq_set_busy_poll(struct rove_cq *cq, bool wanted);
void rove_cq_busy_poll(struct rove_cq *cq, bool allowed);

/*
 * A program that spins on this CQ could poll the NIC's queue @napi_id or, if that is 0, run
 * a task that has been left to an engine. Call with BHs off.
 */
static inline void rove_cq_invite_busy_poll(struct rove_cq *cq, u32 napi_id)
{
	if (napi_id && napi_id != READ_ONCE(cq->napi_id))
		WRITE_ONCE(cq->napi_id, napi_id);
	if (!READ_ONCE(cq->wants_busy_poll))
		rove_cq_set_busy_poll(cq, true);
}

/* The consumer's side, for kernel clients. The ring is then out of user space's reach. */
int rove_cq_pop(struct rove_cq *cq, struct rove_cqe *cqe);
bool rove_cq_arm(struct rove_cq *cq, enum rove_cq_arm arm);
void rove_cq_purge(struct rove_cq *cq, u64 qp_cookie);

#endif /* ROVE_OBJECT_CQ_H */
