// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "compat/compiler.h"
#include "transport/congestion.h"
#include "transport/memory.h"
#include "transport/outbox.h"
#include "transport/recvq.h"
#include "transport/replies.h"
#include "transport/report.h"

/* Has the engine pause, and so this CPU receive, that many times as often. */
#define WARY_COST	4

static void describe(const struct rove_qp *qp, const struct rove_reply *reply,
		     struct rove_packet *pkt)
{
	u32 len = min(reply->unsent.length, qp->mtu);
	u8 operation = reply->is_atomic ? ROVE_OP_ATOMIC_ACK :
		       rove_read_response_operation(reply->starting, len == reply->unsent.length);

	rove_packet_init(pkt, qp->service | operation, qp->dest_qpn, reply->next_psn, len);
	pkt->syndrome = ROVE_ACK;
	pkt->msn = reply->msn;
	pkt->original = reply->original;
}

/* The key or its pages have gone since the request was checked. */
static void refuse_reply(struct rove_qp *qp, struct rove_reply *reply)
{
	struct rove_responder *resp = &qp->resp;

	/* A repeat may be needless, and the key rightly gone. If not, the requester times out. */
	if (reply->answered && reply->unsent.key == reply->range.key) {
		reply->pending = false;
		while (resp->reply_next != resp->reply_end &&
		       !rove_reply_at(resp, resp->reply_next)->pending)
			resp->reply_next++;
		return;
	}
	resp->reply_next = resp->reply_end;
	resp->repair.pending = false;
	rove_replies_acknowledge(qp, ROVE_NAK_ACCESS, reply->next_psn);
}

/* Return: false if the train can take no more. */
static bool load_reply(struct rove_qp *qp, struct rove_memory *memory, struct rove_reply *reply,
		       struct rove_train *train)
{
	memory->pd = reply->pd;
	while (reply->pending) {
		struct rove_packet pkt;
		int err;

		describe(qp, reply, &pkt);
		if (!rove_train_fits(train, &pkt))
			return false;

		rove_train_add(train, &pkt);
		err = rove_memory_gather(memory, &reply->unsent, 0, pkt.payload_len,
					 IB_ACCESS_REMOTE_READ, train);
		if (unlikely(err)) {
			rove_train_cancel(train);
			if (err != -EAGAIN)
				refuse_reply(qp, reply);
			return false;
		}
		rove_train_seal(train);
		if (unlikely(reply->doubled)) {
			reply->doubled = false;
			return false;
		}

		reply->unsent.addr += pkt.payload_len;
		reply->unsent.length -= pkt.payload_len;
		reply->next_psn++;
		reply->starting = false;
		reply->pending = !(pkt.traits & ROVE_IS_LAST);
	}
	reply->answered = true;
	return true;
}

/* The QP fails only now, so that the responses before the fatal NAK still left. */
static void fail_after_nak(struct rove_qp *qp)
{
	const struct rove_recv *recv = qp->resp.recv;

	if (qp->resp.ack.syndrome == ROVE_NAK_ACCESS)
		rove_qp_count(qp, ROVE_RECV_ACCESS_ERRORS);
	if (qp->resp.claimed && recv->status != IB_WC_SUCCESS) {
		if (recv->status == IB_WC_LOC_LEN_ERR)
			rove_qp_count(qp, ROVE_RECV_LENGTH_ERRORS);
		rove_qp_fail(qp);
		rove_recvq_fail(qp, recv->status);
	} else {
		rove_qp_fail_with_event(qp, qp->resp.ack.syndrome == ROVE_NAK_ACCESS ?
					    IB_EVENT_QP_ACCESS_ERR : IB_EVENT_QP_REQ_ERR);
	}
}

/* Alone: nothing would show that it was lost as part of a train. */
static void load_ack(struct rove_qp *qp, struct rove_train *train, struct rove_turn *turn)
{
	struct rove_responder *resp = &qp->resp;
	struct rove_packet pkt;

	rove_packet_init(&pkt, qp->service | ROVE_OP_ACK, qp->dest_qpn, resp->ack.psn, 0);
	pkt.syndrome = resp->ack.syndrome;
	pkt.msn = resp->ack.msn;
	rove_sender_open(&resp->sender, qp, train, ROVE_CARGO_ACK, turn);
	rove_train_add(train, &pkt);
	rove_train_seal(train);
	rove_sender_close(&resp->sender, qp, train, turn);

	resp->ack.pending = false;
	if (unlikely(resp->refused))
		fail_after_nak(qp);
}

/* What is to become of a train if this host drops it. */
enum fate {
	FORGET,
	RESUME,
	RESTART,	/* its first packet opens a response */
};

static enum fate load_data(struct rove_qp *qp, struct rove_train *train, struct rove_turn *turn)
{
	struct rove_responder *resp = &qp->resp;
	struct rove_memory memory = { .qp = qp, .fault = &resp->fault };
	struct rove_reply *first = &resp->repair;
	enum fate fate = FORGET;

	if (likely(!first->pending)) {
		first = rove_reply_at(resp, resp->reply_next);
		fate = first->starting ? RESTART : RESUME;
	}
	turn->now_ns = ktime_get_ns();
	if (!rove_sender_open(&resp->sender, qp, train,
			      first->answered ? ROVE_CARGO_RESENT : ROVE_CARGO_NEW, turn))
		return FORGET;

	if (unlikely(first == &resp->repair))
		load_reply(qp, &memory, first, train);
	else
		while (resp->reply_next != resp->reply_end &&
		       load_reply(qp, &memory, rove_reply_at(resp, resp->reply_next), train))
			resp->reply_next++;
	rove_sender_close(&resp->sender, qp, train, turn);
	rove_memory_release(&memory);

	/* All that is sent before the next request to go back is heard will be wasted. */
	if (unlikely(resp->wary_trains)) {
		resp->wary_trains--;
		turn->cost *= WARY_COST;
	}
	return fate;
}

/* A READ may be waiting for a page. An ACK alone never is, and may be the RNR NAK for one. */
static bool can_send(const struct rove_responder *resp, u64 now_ns)
{
	if (!rove_replies_have_data(resp))
		return resp->ack.pending;
	return !rove_fault_is_busy(&resp->fault) &&
	       (!now_ns || now_ns >= resp->sender.throttle.due_ns);
}

static enum rove_verdict judge(struct rove_qp *qp, struct rove_turn *turn)
{
	struct rove_responder *resp = &qp->resp;

	if (unlikely(!rove_hold_is_empty(resp)))
		rove_hold_watch(qp, turn);
	if (can_send(resp, turn->now_ns))
		return ROVE_MORE;
	if (unlikely(rove_qp_state(qp) == IB_QPS_ERR))
		return rove_recvq_flush(qp, turn);
	if (!rove_replies_have_data(resp))
		return ROVE_IDLE;
	if (!rove_fault_is_busy(&resp->fault))
		rove_turn_wake_by(turn, resp->sender.throttle.due_ns);
	return ROVE_BLOCKED;
}

enum rove_verdict rove_outbox_step(struct rove_engine *engine, struct rove_turn *turn)
{
	struct rove_qp *qp = container_of(engine, struct rove_qp, resp.engine);
	struct rove_responder *resp = &qp->resp;
	struct rove_train train __uninitialized;
	enum rove_verdict verdict;
	enum fate fate = FORGET;
	bool notified;

	train.packets = 0;
	spin_lock(&resp->lock);
	/*
	 * In error no more memory is read. A lone ACK still goes: a program may
	 * disconnect the moment that it sees the message which this acknowledges.
	 */
	if (unlikely(rove_qp_state(qp) == IB_QPS_ERR) && rove_replies_have_data(resp))
		rove_replies_reset(qp);

	notified = unlikely(resp->notifier.marked) && rove_congestion_load_cnp(qp, &train, turn);
	if (!notified && can_send(resp, 0)) {
		if (rove_replies_have_data(resp))
			fate = load_data(qp, &train, turn);
		else
			load_ack(qp, &train, turn);
	}
	verdict = judge(qp, turn);
	spin_unlock(&resp->lock);

	if (likely(rove_train_send(&train)) || fate == FORGET)
		return verdict;

	spin_lock(&resp->lock);
	rove_sender_dropped(&resp->sender);
	rove_replies_take_back(qp, train.first_psn, fate == RESTART);
	spin_unlock(&resp->lock);
	return ROVE_MORE;
}
