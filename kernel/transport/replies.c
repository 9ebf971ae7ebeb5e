// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "compat/compiler.h"
#include "proto/psn.h"
#include "transport/memory.h"
#include "transport/recvq.h"
#include "transport/replies.h"
#include "transport/report.h"

static struct rove_reply *reply_at(const struct rove_responder *resp, u32 index)
{
	return &resp->replies[index & (resp->reply_slots - 1)];
}

void rove_replies_reset(struct rove_qp *qp)
{
	struct rove_responder *resp = &qp->resp;

	resp->replies_kept = 0;
	resp->reply_next = resp->reply_end;
	resp->ack.pending = false;
	resp->refused = false;
}

/* Moves into a larger array. Return: the one that is now free. */
struct rove_reply *rove_replies_move(struct rove_qp *qp, struct rove_reply *replies, u32 slots)
{
	struct rove_responder *resp = &qp->resp;
	u32 i;

	for (i = resp->reply_end - resp->replies_kept; i != resp->reply_end; i++)
		replies[i & (slots - 1)] = *reply_at(resp, i);
	swap(resp->replies, replies);
	resp->reply_slots = slots;
	return replies;
}

/* The requester cannot have finished with a reply that has never been sent. */
bool rove_replies_have_room(const struct rove_qp *qp)
{
	const struct rove_responder *resp = &qp->resp;
	u32 limit = qp->max_dest_rd_atomic;

	return limit &&
	       (resp->replies_kept < limit || reply_at(resp, resp->reply_end - limit)->answered);
}

static struct rove_reply *add_reply(struct rove_qp *qp, u32 psns)
{
	struct rove_responder *resp = &qp->resp;
	struct rove_reply *reply = reply_at(resp, resp->reply_end);

	/* That the requester has moved on is a responder's only proof of delivery. */
	if (resp->replies_kept == resp->reply_slots)
		rove_trial_delivered(&resp->sender.trial, reply->end_psn);
	else
		resp->replies_kept++;
	if (resp->reply_end++ - resp->reply_next == resp->reply_slots)
		resp->reply_next++;

	*reply = (struct rove_reply){
		.first_psn = resp->expected_psn,
		.next_psn = resp->expected_psn,
		.end_psn = resp->expected_psn + psns,
		.msn = resp->msn + 1,
		.pending = true,
		.starting = true,
	};
	/* The reply acknowledges all before it, and an older ACK must not follow it. */
	resp->ack.pending = false;
	return reply;
}

/* An empty range also confirms a FLUSH or an ATOMIC WRITE. */
void rove_replies_add_read(struct rove_qp *qp, const struct ib_pd *pd,
			   const struct rove_sge *range)
{
	struct rove_reply *reply = add_reply(qp, rove_psn_count(range->length, qp->mtu));

	reply->pd = pd;
	reply->range = *range;
	reply->unsent = *range;
}

void rove_replies_add_atomic(struct rove_qp *qp, u64 original)
{
	struct rove_reply *reply = add_reply(qp, 1);

	reply->is_atomic = true;
	reply->original = original;
}

static bool repeats(const struct rove_qp *qp, const struct rove_reply *reply,
		    const struct rove_packet *pkt, u32 psn)
{
	u64 skipped = pkt->addr - reply->range.addr;

	if (pkt->traits & ROVE_IS_ATOMIC)
		return reply->is_atomic;
	if (reply->is_atomic)
		return false;
	if (!pkt->dma_len || (pkt->traits & ROVE_IS_CONFIRMED))
		return !reply->range.length;
	return skipped <= reply->range.length && pkt->dma_len <= reply->range.length - skipped &&
	       rove_psn_count(pkt->dma_len, qp->mtu) <= reply->end_psn - psn;
}

/* Answers a duplicate again, if it is one that is still kept. */
void rove_replies_repeat(struct rove_qp *qp, const struct rove_packet *pkt, u32 psn)
{
	struct rove_responder *resp = &qp->resp;
	struct rove_reply *reply = NULL;
	u32 age;

	for (age = 1; age <= resp->replies_kept; age++) {
		reply = reply_at(resp, resp->reply_end - age);
		if (!rove_psn_before(psn, reply->first_psn))
			break;
	}
	if (!reply || psn - reply->first_psn >= reply->end_psn - reply->first_psn ||
	    !repeats(qp, reply, pkt, psn))
		return;

	/* Asking from part-way shows that all before has arrived. */
	if (psn != reply->first_psn)
		rove_trial_delivered(&resp->sender.trial, psn);
	rove_sender_lost(&resp->sender, qp->port, psn);

	if (pkt->traits & ROVE_IS_READ)
		reply->unsent = (struct rove_sge){ pkt->addr, pkt->dma_len, pkt->rkey };
	reply->next_psn = psn;
	reply->pending = true;
	reply->starting = true;
	if (age > resp->reply_end - resp->reply_next)
		resp->reply_next = resp->reply_end - age;
}

/* Replaces whatever ACK is still pending, so that one answers a whole train. */
void rove_replies_acknowledge(struct rove_qp *qp, u8 syndrome, u32 psn)
{
	struct rove_responder *resp = &qp->resp;

	resp->ack.pending = true;
	resp->ack.syndrome = syndrome;
	resp->ack.psn = psn;
	resp->ack.msn = resp->msn;
	resp->refused = syndrome > ROVE_NAK_SEQUENCE;
}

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
static void refuse_reply(struct rove_qp *qp, const struct rove_reply *reply)
{
	qp->resp.reply_next = qp->resp.reply_end;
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

	if (qp->resp.claimed && recv->status != IB_WC_SUCCESS) {
		rove_qp_fail(qp);
		rove_recvq_fail(qp, recv->status);
	} else {
		rove_qp_fail_with_event(qp, qp->resp.ack.syndrome == ROVE_NAK_ACCESS ?
					    IB_EVENT_QP_ACCESS_ERR : IB_EVENT_QP_REQ_ERR);
	}
}

static void load_ack(struct rove_qp *qp, struct rove_train *train)
{
	struct rove_responder *resp = &qp->resp;
	struct rove_packet pkt;

	rove_packet_init(&pkt, qp->service | ROVE_OP_ACK, qp->dest_qpn, resp->ack.psn, 0);
	pkt.syndrome = resp->ack.syndrome;
	pkt.msn = resp->ack.msn;
	rove_train_add(train, &pkt);
	rove_train_seal(train);

	resp->ack.pending = false;
	if (unlikely(resp->refused))
		fail_after_nak(qp);
}

static void fill(struct rove_qp *qp, struct rove_train *train, struct rove_turn *turn)
{
	struct rove_responder *resp = &qp->resp;
	struct rove_memory memory = { .qp = qp, .fault = &resp->fault };
	bool resending = resp->reply_next != resp->reply_end &&
			 reply_at(resp, resp->reply_next)->answered;

	rove_sender_open(&resp->sender, qp->port, train,
			 resending ? ROVE_CARGO_RESENT : ROVE_CARGO_NEW);
	if (resp->reply_next == resp->reply_end) {
		/* Alone: nothing would show that it was lost as part of a train. */
		load_ack(qp, train);
	} else {
		while (resp->reply_next != resp->reply_end &&
		       load_reply(qp, &memory, reply_at(resp, resp->reply_next), train))
			resp->reply_next++;
	}
	rove_sender_close(&resp->sender, train, turn);
	rove_memory_release(&memory);
}

/* A READ may be waiting for a page. An ACK alone never is, and may be the RNR NAK for one. */
static bool can_send(const struct rove_responder *resp)
{
	if (resp->reply_next == resp->reply_end)
		return resp->ack.pending;
	return !rove_fault_is_busy(&resp->fault);
}

enum rove_verdict rove_replies_step(struct rove_engine *engine, struct rove_turn *turn)
{
	struct rove_qp *qp = container_of(engine, struct rove_qp, resp.engine);
	struct rove_responder *resp = &qp->resp;
	enum rove_verdict verdict;
	struct rove_train train __uninitialized;

	train.packets = 0;
	spin_lock(&resp->lock);
	/*
	 * In error no more memory is read. A lone ACK still goes: a program may
	 * disconnect the moment that it sees the message which this acknowledges.
	 */
	if (unlikely(rove_qp_state(qp) == IB_QPS_ERR) && resp->reply_next != resp->reply_end)
		rove_replies_reset(qp);
	if (can_send(resp))
		fill(qp, &train, turn);

	if (unlikely(rove_qp_state(qp) == IB_QPS_ERR))
		verdict = rove_recvq_flush(qp, turn);
	else if (can_send(resp))
		verdict = ROVE_MORE;
	else
		verdict = rove_replies_due(resp) ? ROVE_BLOCKED : ROVE_IDLE;
	spin_unlock(&resp->lock);

	rove_train_send(&train);
	return verdict;
}
