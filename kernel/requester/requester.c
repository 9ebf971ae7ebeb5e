// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The requester's lifetime, its part in ibv_modify_qp(), and the step that its task takes. */
#include <linux/slab.h>

#include "compat/compiler.h"
#include "net/inject.h"
#include "requester/input.h"
#include "requester/requester.h"
#include "requester/retransmit.h"
#include "requester/ud.h"
#include "requester/wqe.h"
#include "requester/xmit.h"

/* Nothing more is to be sent. Lets go of what other QPs could use. */
static void req_stand_down(struct rove_requester *req)
{
	if (unlikely(req->strict))
		rove_holds_on_abandon(req->strict);
	rove_cwnd_leave(&req->cwnd);
	rove_ooo_purge(&req->ooo);
	rove_ooo_purge(&req->last_response);
}

/*
 * UC and UD complete a request before its packets are received. A CQ that takes both kinds of
 * completion would show if a direct train went first, so such a train borrows no memory.
 */
static void req_complete_before_delivery(struct rove_requester *req)
{
	if (req->conn->service == ROVE_SERVICE_UC)
		rove_req_ack_up_to(req, req->rec.next_psn);
	else
		rove_req_complete_datagrams(req);
}

static enum rove_task_status req_build(struct rove_requester *req, struct rove_mem *mem,
				       struct rove_train *train, struct rove_step *step)
{
	if (req->conn->service == ROVE_SERVICE_UD)
		return rove_req_build_datagram(req, mem, train, step);
	return rove_req_build_train(req, mem, train, step);
}

/* The train is sent again. An unreliable QP has no timeout to end that, and so may give up. */
static void req_train_dropped(struct rove_requester *req, const struct rove_train *train)
{
	spin_lock(&req->lock);
	if (rove_sender_on_local_drop(&req->sender) || rove_conn_is_reliable(req->conn)) {
		if (req->conn->service == ROVE_SERVICE_UD)
			rove_req_take_back_datagrams(req);
		else
			rove_req_on_local_drop(req, train->first_psn);
	} else {
		rove_why(&req->conn->owner, ROVE_ERR_HOST_DROP,
			 "a packet has been given up, as this host's queue takes none");
	}
	spin_unlock(&req->lock);
}

/* The program may now post unnoticed, so the verbs of its PD must look at this QP. */
static void req_disable_doorbell(struct rove_requester *req)
{
	rove_pd_mark_busy(&req->conn->pd_member);
	rove_ring_disable_doorbell(&req->sq.ring);
}

/* Builds one train under the lock, and sends it without. */
static enum rove_task_status rove_req_xmit(struct rove_task *task, struct rove_step *step)
{
	struct rove_requester *req = container_of(task, struct rove_requester, task);
	enum rove_task_status status = ROVE_TASK_BLOCKED;
	struct rove_train train __uninitialized;
	struct rove_mem mem = rove_req_mem(req);

	train.packets = 0;
	spin_lock(&req->lock);
	step->now_ns = ktime_get_ns();
	/* Unless this step finds the ring empty, the task comes back without a doorbell. */
	if (likely(!req->strict))
		req_disable_doorbell(req);

	switch (rove_conn_state(req->conn)) {
	case IB_QPS_RTS:
	case IB_QPS_SQD:
		status = req_build(req, &mem, &train, step);
		if (train.packets && unlikely(train.direct) && req->sender.flow.never_lends)
			req_complete_before_delivery(req);
		req->no_progress_ns = status == ROVE_TASK_IDLE || rove_req_awaits_cwnd(req) ? 0 :
				      req->no_progress_ns ?: step->now_ns;
		if (unlikely(rove_task_is_spent(task, step)) && train.packets &&
		    rove_conn_may_busy_poll(req->conn))
			rove_cq_invite_busy_poll(req->conn->send_cq, 0);
		if (unlikely(req->strict))
			rove_holds_arm_timer(req->strict, step);
		if (unlikely(req->drain_event_due) && !rove_sq_oldest(&req->sq)) {
			req->drain_event_due = false;
			rove_req_push_completions(req);
			rove_conn_event(req->conn, IB_EVENT_SQ_DRAINED);
		}
		break;
	case IB_QPS_SQE:
	case IB_QPS_ERR:
		req_stand_down(req);
		status = rove_req_flush(req, step);
		break;
	default:
		break;
	}
	rove_req_push_completions(req);
	spin_unlock(&req->lock);

	if (unlikely(!rove_train_send_or_inject(&train, req->conn->port))) {
		req_train_dropped(req, &train);
		status = ROVE_TASK_MORE;
	}
	rove_mem_done(&mem);
	return status;
}

/*
 * Adds the send ring to a buffer of *@buf_size bytes so far, which the caller
 * then allocates and attaches. @cap is within the limits. Return: NULL if memory is short.
 */
struct rove_requester *rove_requester_create(struct rove_conn *conn, const struct ib_qp_cap *cap,
					     size_t *buf_size)
{
	struct rove_requester *req = kzalloc(sizeof(*req), GFP_KERNEL_ACCOUNT);

	if (!req)
		return NULL;
	req->conn = conn;
	if (rove_sq_init(&req->sq, buf_size, cap, conn->service))
		goto free;
	if (conn->strict) {
		req->strict = rove_holds_create(&conn->owner, conn->pd, &req->sq,
						conn->strict_seed);
		if (!req->strict)
			goto free;
	}

	spin_lock_init(&req->lock);
	rove_task_init(&req->task, rove_req_xmit);
	rove_fault_init(&req->fault, &conn->owner, conn->user, &req->task);
	rove_sender_init(&req->sender, conn, &req->task, false);
	req->sender.flow.never_lends = !rove_conn_is_reliable(conn) &&
				       conn->send_cq == conn->recv_cq;
	rove_ooo_init(&req->ooo, conn->port);
	rove_ooo_init(&req->last_response, conn->port);
	req->cwnd.conn = conn;
	conn->req_task = &req->task;
	return req;

free:
	rove_sq_release(&req->sq);
	kfree(req);
	return NULL;
}

/* Waits for its task and its page fault. */
void rove_requester_stop(struct rove_requester *req)
{
	rove_task_stop(&req->task);
	/* Other QPs may be queued behind it for the window. */
	spin_lock_bh(&req->lock);
	rove_cwnd_leave(&req->cwnd);
	spin_unlock_bh(&req->lock);
	rove_fault_stop(&req->fault);
}

/* It has been stopped, or has never run. */
void rove_requester_destroy(struct rove_requester *req)
{
	local_bh_disable();
	req_stand_down(req);
	local_bh_enable();
	rove_sender_release(&req->sender);
	rove_sq_release(&req->sq);
	rove_holds_free(req->strict);
	kfree(req);
}

struct rove_sq *rove_requester_sq(struct rove_requester *req)
{
	return &req->sq;
}

spinlock_t *rove_requester_lock(struct rove_requester *req)
{
	return &req->lock;
}

/*
 * Takes a batch of responses, which are READ responses with CE if *@marked. That
 * is cleared if the peer is not to be told. Return: false if the QP does not accept them.
 */
bool rove_requester_rcv(struct rove_requester *req, struct rove_rx_batch *batch, bool *marked)
{
	struct rove_mem mem = rove_req_mem(req);
	bool has_work;

	spin_lock(&req->lock);
	if (unlikely(!rove_conn_can_send(req->conn) || !rove_conn_is_peer(req->conn, batch->rx))) {
		spin_unlock(&req->lock);
		return false;
	}
	has_work = rove_req_rcv_batch(req, &mem, batch, marked);
	rove_req_push_completions(req);
	spin_unlock(&req->lock);
	rove_rx_end_fpu(batch->rx);
	rove_mem_done(&mem);

	if (has_work)
		rove_task_run(&req->task);
	return true;
}

void rove_requester_mark_posted(struct rove_requester *req)
{
	rove_holds_on_doorbell(req->strict);
}

/* Return: whether the ring now asks for no doorbell. The caller must then run the task soon. */
bool rove_requester_defer_doorbell(struct rove_requester *req)
{
	bool deferred;

	spin_lock(&req->lock);
	deferred = rove_conn_state(req->conn) == IB_QPS_RTS;
	if (deferred)
		req_disable_doorbell(req);
	spin_unlock(&req->lock);
	return deferred;
}

static void req_start(struct rove_requester *req, u32 psn)
{
	/* The peer may still hold packets of the last connection. Another port ends that. */
	if (req->rec.acked_psn != req->rec.highest_psn && rove_conn_is_reliable(req->conn))
		rove_sender_repath(&req->sender);
	rove_ooo_connect(&req->ooo);

	req->sending = req->sq.fetched;
	req->early_nak = 0;
	req->longest_acked = 0;
	memset(&req->reads, 0, sizeof(req->reads));
	req->reorder = (struct rove_reorder){};
	rove_recovery_init(&req->rec, psn);
	req->cut = (struct rove_cut){ .end_psn = psn, .lost_psn = psn };
	rove_req_on_progress(req);
}

/* The connection has its new attributes already, and still has its old state. */
void rove_requester_modify(struct rove_requester *req, const struct ib_qp_attr *attr, int mask,
			   enum ib_qp_state new_state)
{
	enum ib_qp_state old_state = req->conn->state;

	lockdep_assert_held(&req->lock);

	rove_fault_forget(&req->fault);
	if (mask & IB_QP_AV) {
		rove_sender_connect(&req->sender);
		rove_cwnd_leave(&req->cwnd);
		req->cwnd.cwnd = &req->conn->peer->cwnd;
		req->gate.max_span = rove_max_in_flight(req->conn->mtu);
		req->rec.rtt = (struct rove_rtt){};
		WRITE_ONCE(req->conn->min_rtt_ns, 0);
	}
	if (new_state == IB_QPS_RESET) {
		req_stand_down(req);
		rove_sq_reset(&req->sq);
	}
	/* The flush in SQE has taken away the request that was being sent. */
	if (old_state == IB_QPS_SQE && new_state == IB_QPS_RTS)
		req->sending = req->sq.retired;
	if (mask & IB_QP_SQ_PSN)
		req_start(req, attr->sq_psn);
	if (new_state != old_state)
		req->drain_event_due = (mask & IB_QP_EN_SQD_ASYNC_NOTIFY) &&
				       attr->en_sqd_async_notify;
}

bool rove_requester_is_draining(const struct rove_requester *req)
{
	lockdep_assert_held(&req->lock);

	return req->conn->state == IB_QPS_SQD && rove_sq_oldest(&req->sq);
}

/*
 * Return: for how long its requests have made no progress. That is U64_MAX after an RNR NAK
 * and, if the caller @minds_timeouts, after an ACK timeout.
 */
u64 rove_requester_stalled_ns(const struct rove_requester *req, bool minds_timeouts)
{
	lockdep_assert_held(&req->lock);

	if (rove_req_in_rnr(req) || (minds_timeouts && req->timeouts))
		return U64_MAX;
	return req->no_progress_ns ? ktime_get_ns() - req->no_progress_ns : 0;
}

bool rove_requester_awaits_window(const struct rove_requester *req)
{
	lockdep_assert_held(&req->lock);

	return rove_req_awaits_cwnd(req);
}

/* It has requests, and is in RTS or SQD. Return: a word for struct rove_queue_status. */
const char *rove_requester_waits_for(const struct rove_requester *req)
{
	const struct rove_wqe *oldest = rove_sq_oldest(&req->sq);

	lockdep_assert_held(&req->lock);

	if (rove_req_in_rnr(req))
		return "peer_ready";
	if (rove_fault_is_busy(&req->fault))
		return "page";
	if (!oldest && rove_conn_state(req->conn) == IB_QPS_SQD)
		return "rts";
	if (!oldest)
		return req->strict ? "strict" : "cpu";
	if (rove_sender_is_stalled(&req->sender))
		return "netdev";
	if (rove_conn_is_reliable(req->conn) && rove_recovery_in_flight(&req->rec))
		return rove_wqe_needs_reply(oldest) ? "response" : "ack";
	return req->gate.hold ? "congestion" : "cpu";
}

/* Return: the index in the send ring of the first request that has not been sent in full. */
u32 rove_requester_sent(const struct rove_requester *req)
{
	lockdep_assert_held(&req->lock);

	/* UC and UD take a request back if the host drops it, until it has completed. */
	return rove_conn_is_reliable(req->conn) ? req->sending : req->sq.retired;
}

u32 rove_requester_next_psn(const struct rove_requester *req)
{
	lockdep_assert_held(&req->lock);

	return req->rec.next_psn & ROVE_PSN_MASK;
}

/* The CNP is about this requester's packets, unless only the responder has been sending. */
void rove_requester_on_cnp(struct rove_requester *req, bool responder_is_idle, u64 now_ns)
{
	bool is_reliable = rove_conn_is_reliable(req->conn);

	lockdep_assert_held(&req->lock);

	if (!responder_is_idle && rove_sender_is_idle(&req->sender, now_ns))
		return;
	if (!is_reliable || rove_cc_is_dcqcn(&req->conn->port->settings.cc))
		rove_sender_on_cnp(&req->sender, now_ns);
	if (is_reliable)
		rove_cwnd_on_mark(&req->cwnd, now_ns);
}

/* For a connected QP. */
void rove_requester_query(const struct rove_requester *req, struct rove_requester_info *info)
{
	bool has_cwnd = rove_conn_is_reliable(req->conn) && rove_conn_can_send(req->conn);

	lockdep_assert_held(&req->lock);

	rove_sender_query(&req->sender, &info->cc);
	info->cwnd = has_cwnd ? min(rove_cwnd_size(&req->cwnd), req->gate.max_span) : 0;
	info->rtt_ns = req->rec.rtt.smoothed_ns;
}
