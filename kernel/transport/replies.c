// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "proto/psn.h"
#include "transport/replies.h"

/* For so many trains after a requester has gone back, it is expected to do so again. */
#define WARY_TRAINS	64

void rove_replies_reset(struct rove_qp *qp)
{
	struct rove_responder *resp = &qp->resp;

	resp->replies_kept = 0;
	resp->reply_next = resp->reply_end;
	resp->wary_trains = 0;
	resp->repair.pending = false;
	resp->ack.pending = false;
	resp->notifier.marked = false;
	resp->refused = false;
}

/* Moves into a larger array. Return: the one that is now free. */
struct rove_reply *rove_replies_move(struct rove_qp *qp, struct rove_reply *replies, u32 slots)
{
	struct rove_responder *resp = &qp->resp;
	u32 i;

	for (i = resp->reply_end - resp->replies_kept; i != resp->reply_end; i++)
		replies[i & (slots - 1)] = *rove_reply_at(resp, i);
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
	       (resp->replies_kept < limit ||
		rove_reply_at(resp, resp->reply_end - limit)->answered);
}

static struct rove_reply *add_reply(struct rove_qp *qp, u32 psns)
{
	struct rove_responder *resp = &qp->resp;
	struct rove_reply *reply = rove_reply_at(resp, resp->reply_end);

	/* That the requester has moved on is a responder's only proof of delivery. */
	if (resp->replies_kept == resp->reply_slots)
		rove_trial_delivered(&resp->sender.trial, reply->end_psn);
	else
		resp->replies_kept++;
	if (resp->reply_end++ - resp->reply_next == resp->reply_slots)
		resp->reply_next++;

	*reply = (struct rove_reply){
		.first_psn = resp->seq.expected_psn,
		.next_psn = resp->seq.expected_psn,
		.end_psn = resp->seq.expected_psn + psns,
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

/* Return: how many replies ago the one for @psn was added, or 0 if none is kept. */
static u32 age_of(const struct rove_responder *resp, u32 psn)
{
	u32 age;

	for (age = 1; age <= resp->replies_kept; age++) {
		const struct rove_reply *reply = rove_reply_at(resp, resp->reply_end - age);

		if (!rove_psn_before(psn, reply->first_psn))
			return rove_psn_before(psn, reply->end_psn) ? age : 0;
	}
	return 0;
}

static void go_back(struct rove_responder *resp, u32 age)
{
	if (age > resp->reply_end - resp->reply_next)
		resp->reply_next = resp->reply_end - age;
}

/* Answers a duplicate again, if it is one that is still kept. */
void rove_replies_repeat(struct rove_qp *qp, const struct rove_packet *pkt, u32 psn)
{
	struct rove_responder *resp = &qp->resp;
	u32 age = age_of(resp, psn);
	struct rove_reply *reply;

	if (!age)
		return;
	reply = rove_reply_at(resp, resp->reply_end - age);
	if (!repeats(qp, reply, pkt, psn))
		return;

	/* Asking from part-way shows that all before has arrived. */
	if (psn != reply->first_psn)
		rove_trial_delivered(&resp->sender.trial, psn);
	rove_sender_lost(&resp->sender, qp, psn);

	/* Asking for just a gap shows that the rest is still wanted. */
	if ((pkt->traits & ROVE_IS_READ) &&
	    rove_psn_count(pkt->dma_len, qp->mtu) != reply->end_psn - psn) {
		resp->repair = *reply;
		reply = &resp->repair;
	} else {
		go_back(resp, age);
	}
	if (pkt->traits & ROVE_IS_READ)
		reply->unsent = (struct rove_sge){ pkt->addr, pkt->dma_len, pkt->rkey };
	reply->next_psn = psn;
	reply->pending = true;
	reply->starting = true;
	/* A requester that has gone back waits out its timeout if the first answer is lost too. */
	reply->doubled = reply != &resp->repair && psn != reply->first_psn;
	if (reply->doubled)
		resp->wary_trains = WARY_TRAINS;
}

/* The responses from @psn on never left this host. The first was @starting one, or not. */
void rove_replies_take_back(struct rove_qp *qp, u32 psn, bool starting)
{
	struct rove_responder *resp = &qp->resp;
	u32 age = resp->refused ? 0 : age_of(resp, psn);

	go_back(resp, age);
	for (; age; age--) {
		struct rove_reply *reply = rove_reply_at(resp, resp->reply_end - age);
		bool whole = rove_psn_before(psn, reply->first_psn);
		u32 sent;

		reply->next_psn = whole ? reply->first_psn : psn;
		reply->starting = whole || starting;
		reply->pending = true;
		sent = (reply->next_psn - reply->first_psn) * qp->mtu;
		reply->unsent = reply->range;
		reply->unsent.addr += sent;
		reply->unsent.length -= sent;
	}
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
