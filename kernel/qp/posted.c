// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Keeps a verb from overtaking a request that was posted before it.
 *
 * An adapter has sent a request before the program's next verb can run, so programs free the
 * MR, the window, the AH or the QP of a request as soon as they have posted it. In rove the
 * request may still be waiting for a deferred doorbell, for another CPU or for the congestion
 * window. So such a verb first runs the QP itself, and then waits:
 *
 *	the verb is for			it waits until the requests that were posted
 *	a QP				have all been sent once
 *	an MR, a window or an AH	with that object have completed, as they may be resent
 *
 * It waits for PATIENCE_NS. That time starts again whenever the QP is found waiting for the
 * congestion window, up to MAX_WAIT_NS in all. It does not wait for a peer that is not ready or
 * does not answer. Nor does it wait for a strict QP, which is there to expose such programs.
 */
#include <linux/delay.h>
#include <linux/sched/signal.h>

#include "mem/key.h"
#include "qp/qp.h"

#define PATIENCE_NS	NSEC_PER_SEC
#define MAX_WAIT_NS	(10ULL * NSEC_PER_SEC)
#define FIRST_NAP_US	10
#define LONGEST_NAP_US	1000

/* Return: whether the request in @slot needs the object. The program may be changing the slot. */
typedef bool request_test(const struct rove_sq *sq, const struct rove_send_wqe *slot, u32 object);

/* The two limits on one verb's wait, which may be for several QPs. */
struct verb_wait {
	u64 patience_ends_ns;
	u64 deadline_ns;
};

static struct verb_wait verb_wait_begin(void)
{
	u64 now_ns = ktime_get_ns();

	return (struct verb_wait){ now_ns + PATIENCE_NS, now_ns + MAX_WAIT_NS };
}

/* Return: whether a request before index @end is worth waiting for. */
static bool qp_is_working_on(struct rove_qp *qp, u32 end, bool until_sent, struct verb_wait *wait)
{
	bool working;

	spin_lock_bh(rove_requester_lock(qp->req));
	working = rove_conn_state(&qp->conn) == IB_QPS_RTS &&
		  (s32)(end - (until_sent ? rove_requester_sent(qp->req) : qp->sq->retired)) > 0 &&
		  rove_requester_stalled_ns(qp->req, until_sent) < PATIENCE_NS;
	if (working && rove_requester_awaits_window(qp->req))
		wait->patience_ends_ns = ktime_get_ns() + PATIENCE_NS;
	spin_unlock_bh(rove_requester_lock(qp->req));
	return working;
}

/* A process's exit and a device's removal cannot be interrupted, so they wait for no QP. */
static bool qp_may_hold_up_caller(const struct rove_qp *qp)
{
	struct ib_device *ibdev = qp->conn.port->ibdev;

	if ((current->flags & PF_EXITING) || fatal_signal_pending(current) ||
	    !ib_device_try_get(ibdev))
		return false;
	ib_device_put(ibdev);
	return true;
}

/* This polls, as it seldom has to wait at all, and a wake-up would cost every completion. */
static void qp_wait_for(struct rove_qp *qp, u32 end, bool until_sent, struct verb_wait *wait)
{
	u32 nap_us = FIRST_NAP_US;

	if (qp->conn.strict || !qp_is_working_on(qp, end, until_sent, wait))
		return;
	rove_qp_run(qp);
	while (qp_is_working_on(qp, end, until_sent, wait) && qp_may_hold_up_caller(qp) &&
	       ktime_get_ns() < min(wait->patience_ends_ns, wait->deadline_ns)) {
		usleep_range(nap_us, 2 * nap_us);
		nap_us = min_t(u32, 2 * nap_us, LONGEST_NAP_US);
	}
}

/* Call before a verb changes or destroys @qp. */
void rove_qp_wait_for_posts(struct rove_qp *qp)
{
	struct verb_wait wait = verb_wait_begin();

	qp_wait_for(qp, rove_ring_tail(&qp->sq->ring), true, &wait);
}

/* Return: whether a request that has not completed passes @test. The last is before *@end. */
static bool qp_find_request(const struct rove_qp *qp, request_test *test, u32 object, u32 *end)
{
	const struct rove_ring *ring = &qp->sq->ring;
	u32 left, retired = rove_ring_head(ring);

	*end = rove_ring_tail(ring);
	for (left = min(*end - retired, ring->layout.depth); left; left--, --*end)
		if (test(qp->sq, rove_ring_slot(ring, *end - 1), object))
			return true;
	return false;
}

/* While its doorbell is off, a QP in RTS can be given requests without being marked. */
static void qp_unmark_if_idle(struct rove_qp *qp)
{
	const struct rove_sq *sq = qp->sq;

	spin_lock_bh(rove_requester_lock(qp->req));
	if ((sq->ring.flags & ROVE_RING_DOORBELL) || rove_conn_state(&qp->conn) != IB_QPS_RTS)
		rove_pd_unmark_if_empty(&qp->conn.pd_member, &sq->ring, sq->retired);
	spin_unlock_bh(rove_requester_lock(qp->req));
}

static void pd_wait_for_posts(struct rove_pd *pd, request_test *test, u32 object)
{
	struct verb_wait wait = verb_wait_begin();
	unsigned long index;
	struct rove_qp *qp;
	u32 end;

	rcu_read_lock();
	xa_for_each_marked(&pd->qps, index, qp, ROVE_PD_BUSY) {
		if (!rove_usecnt_tryget(&qp->users))
			continue;
		rcu_read_unlock();
		if (qp_find_request(qp, test, object, &end))
			qp_wait_for(qp, end, false, &wait);
		qp_unmark_if_idle(qp);
		rove_qp_put(qp);
		cond_resched();
		rcu_read_lock();
	}
	rcu_read_unlock();
}

/* Binding a window changes the tag of its key. */
static bool is_same_key(u32 a, u32 b)
{
	return a >> ROVE_KEY_TAG_BITS == b >> ROVE_KEY_TAG_BITS;
}

static bool request_has_key(const struct rove_sq *sq, const struct rove_send_wqe *slot, u32 key)
{
	u32 traits = rove_wr_kind(READ_ONCE(slot->opcode), sq->service).traits;
	u32 i, count = min_t(u32, READ_ONCE(slot->count), sq->max_sge);
	const struct rove_sge *sges = (const void *)(slot + 1);

	/* Unbinding a window lets go of an MR that the request does not name. */
	if (traits & ROVE_IS_LOCAL)
		return true;
	/* A program that talks to itself has the peer's keys in its own PD. */
	if (!(traits & ROVE_IS_SEND) && is_same_key(READ_ONCE(slot->remote.rkey), key))
		return true;
	if ((traits & ROVE_HAS_IETH) && is_same_key(READ_ONCE(slot->invalidate_key), key))
		return true;
	for (i = 0; i < count && !(READ_ONCE(slot->flags) & ROVE_SEND_INLINE); i++)
		if (is_same_key(READ_ONCE(sges[i].key), key))
			return true;
	return false;
}

/* Call before a verb changes or destroys the MR or the window that has @key. */
void rove_wait_for_posts_with_key(struct rove_pd *pd, u32 key)
{
	pd_wait_for_posts(pd, request_has_key, key);
}

static bool request_has_ah(const struct rove_sq *sq, const struct rove_send_wqe *slot, u32 id)
{
	return sq->service == ROVE_SERVICE_UD && READ_ONCE(slot->datagram.ah) == id;
}

void rove_wait_for_posts_with_ah(struct rove_pd *pd, u32 id)
{
	pd_wait_for_posts(pd, request_has_ah, id);
}
