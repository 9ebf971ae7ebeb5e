// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The responder's task. Each step sends the first of these that is due: a CNP,
 * a train of READ and atomic responses, or the one ACK or NAK.
 */
#include "compat/compiler.h"
#include "net/inject.h"
#include "responder/input.h"
#include "responder/recvq.h"
#include "responder/replies.h"
#include "responder/ud.h"
#include "responder/xmit.h"

/* In a short step, a train counts this many times against the task's budget. */
#define SHORT_STEP_COST	4
/* A READ waits for a page in silence for this long, which is half of the shortest ACK timeout. */
#define QUICK_FAULT_NS	(2 * NSEC_PER_MSEC)

/* Return: whether the CNP's time has come, and it is now the whole of @train. */
static bool resp_build_cnp(struct rove_responder *resp, struct rove_train *train,
			   struct rove_step *step)
{
	static const u8 reserved[ROVE_CNP_RESERVED_LEN];
	const struct rove_conn *conn = resp->conn;
	const struct rove_settings *settings = &conn->port->settings;
	u64 interval_ns = (u64)READ_ONCE(settings->cnp_interval_us) * NSEC_PER_USEC;
	struct rove_packet pkt;

	if (!rove_cnp_limiter_take(&resp->cnp, ktime_get_ns(), interval_ns)) {
		rove_step_wake_by(step, resp->cnp.next_ns);
		return false;
	}

	rove_packet_init(&pkt, ROVE_OPCODE_CNP, conn->dest_qpn, 0, sizeof(reserved));
	rove_train_open(train, &resp->sender.flow, rove_conn_counters(conn),
			rove_class_of_cnp(settings, resp->marked_class), 1);
	rove_train_add(train, &pkt);
	rove_train_append(train, reserved, sizeof(reserved), false);
	rove_train_seal(train);
	rove_train_close(train, false);
	rove_step_charge(step, 1, 0);
	rove_conn_count(conn, ROVE_CNPS_SENT);
	return true;
}

static void resp_init_headers(const struct rove_conn *conn, const struct rove_reply *reply,
			      struct rove_packet *pkt)
{
	u32 len = min(reply->unsent.length, conn->mtu);
	u8 operation = reply->is_atomic ? ROVE_OP_ATOMIC_ACK :
		       rove_read_response_operation(reply->is_first, len == reply->unsent.length);

	rove_packet_init(pkt, conn->service | operation, conn->dest_qpn, reply->next_psn, len);
	pkt->syndrome = ROVE_ACK;
	pkt->msn = reply->msn;
	pkt->original = reply->original;
}

/*
 * A duplicate may be a late copy of a READ that has completed, after which the program had every
 * right to destroy the key or unmap the pages. If such a one fails, it is only dropped.
 */
static bool reply_may_be_complete(const struct rove_reply *reply)
{
	return reply->was_sent && reply->unsent.key == reply->range.key;
}

/* A READ's key, its pages or the QP's right have gone since the request was checked. */
static void resp_abort_reply(struct rove_responder *resp, struct rove_reply *reply,
			     enum rove_reason reason)
{
	struct rove_replies *replies = &resp->replies;

	if (reply_may_be_complete(reply)) {
		reply->pending = false;
		while (replies->next != replies->end &&
		       !rove_reply_at(replies, replies->next)->pending)
			replies->next++;
		return;
	}
	replies->next = replies->end;
	replies->gap.pending = false;
	rove_resp_queue_nak(resp, reason, reply->next_psn);
}

/*
 * The reply stays pending, and goes on as soon as the page is in. If that takes long, an RNR NAK
 * stops the requester's ACK timer, and acknowledges all that came before.
 */
static void resp_wait_for_page(struct rove_replies *replies, const struct rove_reply *reply)
{
	replies->lacks_page = true;
	replies->page_nak = (struct rove_pending_ack){
		.pending = true, .psn = reply->next_psn, .msn = reply->msn - 1,
	};
}

/* Return: false if the train can take no more. */
static bool resp_add_reply(struct rove_responder *resp, struct rove_mem *mem,
			   struct rove_reply *reply, struct rove_train *train)
{
	/* The peer can ask for a READ again at any time, also after the QP has lost the right. */
	if (unlikely(!(resp->conn->access & IB_ACCESS_REMOTE_READ)) && reply->pending &&
	    reply->range.length) {
		resp_abort_reply(resp, reply, ROVE_ERR_QP_ACCESS);
		return false;
	}

	mem->pd = reply->pd;
	mem->is_repeat = reply_may_be_complete(reply);
	while (reply->pending) {
		u32 packets = train->packets;
		enum rove_reason reason;
		struct rove_packet pkt;

		resp_init_headers(resp->conn, reply, &pkt);
		if (!rove_train_fits(train, &pkt))
			return false;

		rove_train_add(train, &pkt);
		if (!(pkt.traits & (ROVE_IS_FIRST | ROVE_IS_LAST)))
			rove_train_allow_run(train,
					     (reply->unsent.length - 1) / pkt.payload_len - 1);
		reason = rove_mem_gather(mem, &reply->unsent, 0, pkt.payload_len,
					 IB_ACCESS_REMOTE_READ, train);
		rove_train_seal(train);
		if (unlikely(reason)) {
			if (reason != ROVE_ERR_PAGE_FAULT)
				resp_abort_reply(resp, reply, reason);
			else
				resp_wait_for_page(&resp->replies, reply);
			return false;
		}
		if (unlikely(reply->send_twice)) {
			reply->send_twice = false;
			return false;
		}

		packets = train->packets - packets;
		reply->unsent.addr += packets * pkt.payload_len;
		reply->unsent.length -= packets * pkt.payload_len;
		reply->next_psn += packets;
		reply->is_first = false;
		reply->pending = !(pkt.traits & ROVE_IS_LAST);
	}
	reply->was_sent = true;
	return true;
}

/* Return: whether to send the train again if this host drops it. If not, the peer asks again. */
static bool resp_build_replies(struct rove_responder *resp, struct rove_mem *mem,
			       struct rove_train *train, struct rove_step *step)
{
	struct rove_replies *replies = &resp->replies;
	bool fills_gap = replies->gap.pending;
	u32 quota;

	step->now_ns = ktime_get_ns();
	quota = rove_sender_quota(&resp->sender, step);
	if (unlikely(!quota))
		return false;
	rove_sender_open(&resp->sender, train, ROVE_XMIT_RELIABLE, step->now_ns);
	train->max_packets = min(train->max_packets, quota);

	if (unlikely(fills_gap))
		resp_add_reply(resp, mem, &replies->gap, train);
	else
		while (replies->next != replies->end &&
		       resp_add_reply(resp, mem, rove_reply_at(replies, replies->next), train))
			replies->next++;
	rove_sender_close(&resp->sender, train, step);

	/*
	 * If the requester goes back again, all that is sent until this CPU has received
	 * that request is wasted. So yield sooner, which lets the receive softirq run.
	 */
	if (unlikely(replies->short_steps)) {
		replies->short_steps--;
		step->cost *= SHORT_STEP_COST;
	}
	return !fills_gap;
}

/* The QP fails only with its fatal NAK, so that the responses before that are still sent. */
static void resp_fail_after_nak(struct rove_responder *resp)
{
	bool is_access = resp->ack.syndrome == ROVE_NAK_ACCESS;
	struct rove_conn *conn = resp->conn;

	if (is_access)
		rove_conn_count(conn, ROVE_RECV_ACCESS_ERRORS);
	if (resp->has_recv && resp->recv->error == ROVE_ERR_RECV_TOO_SHORT)
		rove_conn_count(conn, ROVE_RECV_LENGTH_ERRORS);
	if (!rove_resp_fail_on_bad_recv(resp))
		rove_conn_fail_with_event(conn, resp->refusal,
					  is_access ? IB_EVENT_QP_ACCESS_ERR : IB_EVENT_QP_REQ_ERR);
}

/* An ACK goes alone: if trains did not reach the peer, nothing would show that it was lost. */
static void resp_build_ack(struct rove_responder *resp, struct rove_pending_ack *ack,
			   struct rove_train *train, struct rove_step *step)
{
	const struct rove_conn *conn = resp->conn;
	struct rove_packet pkt;

	rove_packet_init(&pkt, conn->service | ROVE_OP_ACK, conn->dest_qpn, ack->psn, 0);
	pkt.syndrome = ack->syndrome;
	pkt.msn = ack->msn;
	rove_sender_open(&resp->sender, train, ROVE_XMIT_ACK, 0);
	rove_train_add(train, &pkt);
	rove_train_seal(train);
	rove_sender_close(&resp->sender, train, step);

	ack->pending = false;
	if (unlikely(resp->refusal) && ack == &resp->ack)
		resp_fail_after_nak(resp);
}

/*
 * Replies wait for their page, and for their sender if @step has asked it for a quota. An ACK
 * alone waits for neither, as it may be the RNR NAK for a page fault.
 */
static bool resp_can_send(struct rove_responder *resp, struct rove_step *step)
{
	struct rove_replies *replies = &resp->replies;

	if (unlikely(resp->late) && rove_late_holds_responses(resp->late))
		return false;
	if (!rove_replies_pending(replies))
		return resp->ack.pending;
	if (unlikely(replies->lacks_page))
		replies->lacks_page = rove_fault_is_busy(&resp->fault);
	if (likely(!replies->lacks_page))
		return !step->now_ns || !rove_sender_must_wait(&resp->sender, step);

	if (rove_fault_age_ns(&resp->fault) < QUICK_FAULT_NS) {
		rove_step_wake_by(step, resp->fault.began_ns + QUICK_FAULT_NS);
		return false;
	}
	replies->page_nak.syndrome = rove_resp_page_fault_nak(resp);
	return replies->page_nak.pending;
}

/* Call in each step while packets are queued behind a hole. */
static noinline void resp_check_ooo_timers(struct rove_responder *resp, struct rove_step *step)
{
	u64 now_ns = ktime_get_ns();

	if (!resp->ooo_deadline_ns)
		resp->ooo_deadline_ns = rove_ooo_first(&resp->ooo)->arrived_ns +
					ROVE_OOO_LIFETIME_NS;
	if (now_ns >= resp->ooo_deadline_ns || !rove_conn_can_recv(resp->conn)) {
		rove_resp_close_ooo(resp);
		return;
	}
	rove_step_wake_by(step, resp->ooo_deadline_ns);

	if (resp->nak_sent)
		return;
	if (rove_reorder_is_waiting(&resp->reorder) && rove_reorder_on_hole(&resp->reorder, now_ns))
		rove_step_wake_by(step, rove_reorder_deadline(&resp->reorder));
	else if (resp->reorder.hole_ns)
		rove_resp_nak_hole(resp);
}

/* UC and UD: executes packets that have waited for a page. Return: whether more can be, now. */
static noinline_for_stack bool resp_retry_after_fault(struct rove_responder *resp,
						      struct rove_step *step)
{
	struct rove_ooo_packet *packet = rove_ooo_first(&resp->ooo);
	struct rove_mem mem = rove_resp_mem(resp);
	struct rove_rx rx __uninitialized;
	bool done;

	if (!rove_conn_can_recv(resp->conn))
		rove_ooo_purge(&resp->ooo);
	if (!resp->ooo.count || rove_fault_is_busy(&resp->fault))
		return false;

	rove_rx_replay(&rx, packet->payload, packet->pkt.payload_len);
	rx.remote = packet->remote;
	if (resp->conn->service == ROVE_SERVICE_UD)
		done = rove_resp_try_datagram(resp, &mem, &rx, &packet->pkt, &packet->origin);
	else
		done = rove_resp_try_unreliable(resp, &mem, &rx, &packet->pkt);
	rove_rx_end_fpu(&rx);
	rove_mem_done(&mem);
	rove_step_charge(step, 1, packet->pkt.payload_len);
	if (done) {
		rove_ooo_remove(&resp->ooo, packet);
		rove_ooo_free(&resp->ooo, packet);
	}
	return done;
}

static enum rove_task_status resp_finish_step(struct rove_responder *resp, struct rove_step *step)
{
	if (unlikely(resp->ooo.count)) {
		if (rove_conn_is_reliable(resp->conn))
			resp_check_ooo_timers(resp, step);
		else if (resp_retry_after_fault(resp, step))
			return ROVE_TASK_MORE;
	}
	if (resp_can_send(resp, step))
		return ROVE_TASK_MORE;
	if (unlikely(rove_conn_state(resp->conn) == IB_QPS_ERR))
		return rove_resp_flush(resp, step);
	return rove_replies_pending(&resp->replies) ? ROVE_TASK_BLOCKED : ROVE_TASK_IDLE;
}

/* Builds one train under the lock, and sends it without. */
enum rove_task_status rove_resp_xmit(struct rove_task *task, struct rove_step *step)
{
	struct rove_responder *resp = container_of(task, struct rove_responder, task);
	struct rove_train train __uninitialized;
	struct rove_mem mem = rove_resp_mem(resp);
	enum rove_task_status status;
	bool has_cnp, sent, resends = false;

	train.packets = 0;
	spin_lock(&resp->lock);
	/*
	 * In ERR no more memory is read. An ACK alone is still sent, since a program may
	 * disconnect the moment that it sees the message which this acknowledges.
	 */
	if (unlikely(rove_conn_state(resp->conn) == IB_QPS_ERR) &&
	    rove_replies_pending(&resp->replies))
		rove_replies_reset(resp);

	if (unlikely(resp->late))
		rove_late_step(resp->late, step, rove_conn_can_recv(resp->conn));

	has_cnp = unlikely(resp->cnp.marked) && resp_build_cnp(resp, &train, step);
	if (!has_cnp && resp_can_send(resp, step)) {
		if (!rove_replies_pending(&resp->replies))
			resp_build_ack(resp, &resp->ack, &train, step);
		else if (unlikely(resp->replies.lacks_page))
			resp_build_ack(resp, &resp->replies.page_nak, &train, step);
		else
			resends = resp_build_replies(resp, &mem, &train, step);
	}
	status = resp_finish_step(resp, step);
	spin_unlock(&resp->lock);

	sent = rove_train_send_or_inject(&train, resp->conn->port);
	rove_mem_done(&mem);
	if (likely(sent) || !resends)
		return status;

	spin_lock(&resp->lock);
	rove_sender_on_local_drop(&resp->sender);
	rove_replies_on_local_drop(resp, train.first_psn, train.begins_message);
	spin_unlock(&resp->lock);
	return ROVE_TASK_MORE;
}
