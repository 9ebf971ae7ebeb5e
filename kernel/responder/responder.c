// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The responder's entry points: its lifetime, arriving packets, and its part in ibv_modify_qp(). */
#include <linux/slab.h>

#include "object/limits.h"
#include "responder/input.h"
#include "responder/replies.h"
#include "responder/responder.h"
#include "responder/ud.h"
#include "responder/xmit.h"

/*
 * Adds the receive ring to a buffer of *@buf_size bytes so far, which the caller
 * then allocates and attaches. A QP that has no receive queue of its own still
 * gets a ring, of one slot. Return: NULL if memory is short.
 */
struct rove_responder *rove_responder_create(struct rove_conn *conn, const struct ib_qp_cap *cap,
					     size_t *buf_size)
{
	struct rove_responder *resp = kzalloc(sizeof(*resp), GFP_KERNEL_ACCOUNT);
	bool has_rq = !conn->srq && conn->service != ROVE_SERVICE_XRC;

	if (!resp)
		return NULL;
	resp->rq.max_sge = has_rq ? max(cap->max_recv_sge, 1U) : 0;
	resp->recv = kmalloc(struct_size(resp->recv, sges, resp->rq.max_sge ?: ROVE_MAX_SGE),
			     GFP_KERNEL_ACCOUNT);
	if (!resp->recv)
		goto free;
	if (conn->strict && rove_conn_is_reliable(conn)) {
		resp->late = rove_late_create(&conn->owner, &resp->fault, conn->strict_seed);
		if (!resp->late)
			goto free;
	}
	rove_ring_plan(&resp->rq.ring, buf_size, has_rq ? cap->max_recv_wr : 0,
		       rove_rq_stride(resp->rq.max_sge));

	resp->conn = conn;
	spin_lock_init(&resp->lock);
	rove_ooo_init(&resp->ooo, conn->port);
	rove_task_init(&resp->task, rove_resp_xmit);
	rove_fault_init(&resp->fault, &conn->owner, conn->user, &resp->task);
	rove_sender_init(&resp->sender, conn, &resp->task, true);
	conn->resp_task = &resp->task;
	return resp;

free:
	kfree(resp->recv);
	kfree(resp);
	return NULL;
}

/* Makes room for so many replies, before the QP is modified. The caller serializes calls. */
int rove_responder_reserve(struct rove_responder *resp, u32 max_dest_rd_atomic)
{
	struct rove_reply *slots;
	u32 size;

	if (max_dest_rd_atomic <= resp->replies.size)
		return 0;
	size = roundup_pow_of_two(max_dest_rd_atomic);
	slots = kcalloc(size, sizeof(*slots), GFP_KERNEL_ACCOUNT);
	if (!slots)
		return -ENOMEM;

	spin_lock_bh(&resp->lock);
	slots = rove_replies_grow(&resp->replies, slots, size);
	spin_unlock_bh(&resp->lock);
	kfree(slots);
	return 0;
}

/* Waits for its task and its page fault. */
void rove_responder_stop(struct rove_responder *resp)
{
	rove_task_stop(&resp->task);
	rove_fault_stop(&resp->fault);
}

/* It has been stopped, or has never run. */
void rove_responder_destroy(struct rove_responder *resp)
{
	rove_sender_release(&resp->sender);
	rove_ooo_purge(&resp->ooo);
	if (resp->late)
		rove_late_free(resp->late);
	kvfree(resp->rq.watch);
	kfree(resp->replies.slots);
	kfree(resp->recv);
	kfree(resp);
}

struct rove_rq *rove_responder_rq(struct rove_responder *resp)
{
	return &resp->rq;
}

spinlock_t *rove_responder_lock(struct rove_responder *resp)
{
	return &resp->lock;
}

/*
 * Takes a batch of requests, which have CE if @marked.
 * Return: false if the QP does not accept them.
 */
bool rove_responder_rcv(struct rove_responder *resp, struct rove_rx_batch *batch, bool marked)
{
	const struct rove_conn *conn = resp->conn;
	struct rove_mem mem = rove_resp_mem(resp);
	bool has_work;

	spin_lock(&resp->lock);
	if (unlikely(!conn->has_responder || !rove_conn_can_recv(conn) ||
		     !rove_conn_is_peer(conn, batch->rx))) {
		spin_unlock(&resp->lock);
		return false;
	}
	has_work = rove_resp_rcv_batch(resp, &mem, batch);
	spin_unlock(&resp->lock);
	rove_rx_end_fpu(batch->rx);
	rove_mem_done(&mem);

	if (unlikely(marked))
		rove_responder_send_cnp(resp, rove_rx_traffic_class(batch->rx));
	else if (has_work)
		rove_task_run(&resp->task);
	return true;
}

/* Data has come from the peer with CE in this @traffic_class. The CNP may have to wait. */
void rove_responder_send_cnp(struct rove_responder *resp, u8 traffic_class)
{
	const struct rove_settings *settings = &resp->conn->port->settings;
	struct rove_class class;

	spin_lock(&resp->lock);
	class = rove_classify(settings, traffic_class, &resp->conn->path);
	if (rove_conn_can_recv(resp->conn) &&
	    (READ_ONCE(settings->np_priorities) & BIT(class.priority))) {
		resp->cnp.marked = true;
		resp->marked_class = class;
	}
	spin_unlock(&resp->lock);
	rove_task_run(&resp->task);
}

/* Return: false if the QP is not in a state to receive. */
bool rove_responder_rcv_datagram(struct rove_responder *resp, struct rove_rx *rx,
				 const struct rove_packet *pkt)
{
	struct rove_mem mem = rove_resp_mem(resp);
	bool accepted;

	spin_lock(&resp->lock);
	accepted = rove_conn_can_recv(resp->conn);
	if (likely(accepted))
		rove_resp_rcv_datagram(resp, &mem, rx, pkt);
	spin_unlock(&resp->lock);
	rove_mem_done(&mem);
	return accepted;
}

static void resp_reset(struct rove_responder *resp)
{
	resp->has_recv = false;
	resp->last_wqe_reported = false;
	rove_rq_reset(&resp->rq);
	rove_replies_reset(resp);
	rove_resp_close_ooo(resp);
}

static void resp_start(struct rove_responder *resp, u32 psn)
{
	resp->expected_psn = psn;
	resp->msn = 0;
	resp->no_recv_ns = 0;
	resp->message = 0;
	resp->established = false;
	resp->nak_sent = false;
	resp->has_gap = false;
	resp->dequeued_end = resp->filled_psn;
	resp->reorder = (struct rove_reorder){};
	resp->ooo_closed = false;
	rove_ooo_connect(&resp->ooo);
	resp->replies.asked_again = resp->replies.end - 1;
	resp->duplicate_at = psn - 1;
	resp->cnp = (struct rove_cnp_limiter){};
}

/* The connection has its new attributes already, and still has its old state. */
void rove_responder_modify(struct rove_responder *resp, const struct ib_qp_attr *attr, int mask,
			   enum ib_qp_state new_state)
{
	lockdep_assert_held(&resp->lock);

	rove_fault_forget(&resp->fault);
	if (resp->late && rove_late_holds_responses(resp->late)) {
		rove_late_catch_up(resp->late);
		rove_task_schedule(&resp->task, false);
	}
	if (mask & IB_QP_AV)
		rove_sender_connect(&resp->sender);
	if (new_state == IB_QPS_RESET)
		resp_reset(resp);
	if (mask & IB_QP_RQ_PSN)
		resp_start(resp, attr->rq_psn);
}

u32 rove_responder_expected_psn(const struct rove_responder *resp)
{
	lockdep_assert_held(&resp->lock);

	return resp->expected_psn & ROVE_PSN_MASK;
}

/* It can receive, and has so many @receives. Return: a word for struct rove_queue_status. */
const char *rove_responder_waits_for(const struct rove_responder *resp, u32 receives)
{
	lockdep_assert_held(&resp->lock);

	if (rove_fault_is_busy(&resp->fault))
		return "page";
	if (resp->message)
		return "rest_of_message";
	if (receives)
		return "message";
	return resp->no_recv_ns && resp->no_recv_psn == resp->expected_psn ? "receive" : NULL;
}

/* Return: whether READ responses have been sent lately, and so have now been slowed. */
bool rove_responder_on_cnp(struct rove_responder *resp, u64 now_ns)
{
	lockdep_assert_held(&resp->lock);

	if (rove_sender_is_idle(&resp->sender, now_ns))
		return false;
	rove_sender_on_cnp(&resp->sender, now_ns);
	return true;
}

/* For a connected QP. */
void rove_responder_query(const struct rove_responder *resp, struct rove_dcqcn *info)
{
	lockdep_assert_held(&resp->lock);

	rove_sender_query(&resp->sender, info);
}
