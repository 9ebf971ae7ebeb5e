// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The replies to the latest READs and atomics. Nothing acknowledges a response, so
 * a requester that misses one sends its request again. A duplicate READ reads the
 * memory again, and a duplicate atomic gets the saved result.
 *
 *	end - used            next                   end
 *	    |  sent, and kept  |  some still pending  |
 */
#include "proto/quirks.h"
#include "proto/timing.h"
#include "responder/replies.h"

/* 1.28 ms. The QP's own RNR timer was chosen for the program's pace, and not a page fault's. */
#define PAGE_FAULT_RNR_TIMER	14
/* For so many trains after a requester has gone back, it is expected to do so again. */
#define SHORT_STEPS		64

/* Forgets everything that was to be sent. */
void rove_replies_reset(struct rove_responder *resp)
{
	struct rove_replies *replies = &resp->replies;

	lockdep_assert_held(&resp->lock);

	replies->used = 0;
	replies->next = replies->end;
	replies->short_steps = 0;
	replies->gap.pending = false;
	resp->ack.pending = false;
	replies->lacks_page = false;
	resp->cnp.marked = false;
	resp->refusal = ROVE_OK;
}

/* Moves into a larger array. Return: the old one, to free. */
struct rove_reply *rove_replies_grow(struct rove_replies *replies, struct rove_reply *slots,
				     u32 size)
{
	u32 i;

	for (i = replies->end - replies->used; i != replies->end; i++)
		slots[i & (size - 1)] = *rove_reply_at(replies, i);
	swap(replies->slots, slots);
	replies->size = size;
	return slots;
}

/*
 * A requester may have max_dest_rd_atomic requests outstanding. If the reply that
 * many back has never been sent, a further request is one too many.
 */
bool rove_replies_have_room(const struct rove_responder *resp)
{
	const struct rove_replies *replies = &resp->replies;
	u32 limit = resp->conn->max_dest_rd_atomic;

	return limit &&
	       (replies->used < limit || rove_reply_at(replies, replies->end - limit)->was_sent);
}

static struct rove_reply *replies_add(struct rove_responder *resp, u32 psns)
{
	struct rove_replies *replies = &resp->replies;
	struct rove_reply *reply = rove_reply_at(replies, replies->end);

	lockdep_assert_held(&resp->lock);

	/* The requester must have the oldest reply by now, which shows that its trains arrived. */
	if (replies->used == replies->size)
		rove_gso_probe_on_ack(&resp->sender.gso, reply->end_psn);
	else
		replies->used++;
	if (replies->end++ - replies->next == replies->size)
		replies->next++;

	*reply = (struct rove_reply){
		.first_psn = resp->expected_psn,
		.next_psn = resp->expected_psn,
		.end_psn = resp->expected_psn + psns,
		.msn = resp->msn + 1,
		.pending = true,
		.is_first = true,
	};
	/* The reply acknowledges all before it, and an ACK for an older PSN must not follow it. */
	resp->ack.pending = false;
	return reply;
}

void rove_replies_add_read(struct rove_responder *resp, const struct ib_pd *pd,
			   const struct rove_sge *range)
{
	struct rove_reply *reply = replies_add(resp, rove_psn_count(range->length,
								    resp->conn->mtu));

	reply->pd = pd;
	reply->range = *range;
	reply->unsent = *range;
}

void rove_replies_add_atomic(struct rove_responder *resp, u64 original)
{
	struct rove_reply *reply = replies_add(resp, 1);

	reply->is_atomic = true;
	reply->original = original;
}

/* A duplicate must be of the same kind as the first request, and may not ask for more. */
static bool reply_matches(const struct rove_reply *reply, const struct rove_packet *pkt, u32 psn,
			  u32 mtu)
{
	u64 skipped = pkt->addr - reply->range.addr;

	if (pkt->traits & ROVE_IS_ATOMIC)
		return reply->is_atomic;
	if (reply->is_atomic)
		return false;
	if (!pkt->dma_len || (pkt->traits & ROVE_IS_PLACEMENT))
		return !reply->range.length;
	return skipped <= reply->range.length && pkt->dma_len <= reply->range.length - skipped &&
	       rove_psn_count(pkt->dma_len, mtu) <= reply->end_psn - psn;
}

/* Return: how many replies ago the one for @psn was added, or 0 if none is kept. */
static u32 replies_age_of(const struct rove_replies *replies, u32 psn)
{
	u32 age;

	for (age = 1; age <= replies->used; age++) {
		const struct rove_reply *reply = rove_reply_at(replies, replies->end - age);

		if (!rove_psn_before(psn, reply->first_psn))
			return rove_psn_before(psn, reply->end_psn) ? age : 0;
	}
	return 0;
}

static void replies_rewind(struct rove_replies *replies, u32 age)
{
	if (age > replies->end - replies->next)
		replies->next = replies->end - age;
}

/* Answers a duplicate request again, if its reply is still kept. */
void rove_replies_on_duplicate(struct rove_responder *resp, const struct rove_packet *pkt, u32 psn)
{
	struct rove_replies *replies = &resp->replies;
	u32 age = replies_age_of(replies, psn);
	u32 mtu = resp->conn->mtu;
	struct rove_reply *reply;
	bool wants_gap;

	lockdep_assert_held(&resp->lock);

	if (!age)
		return;
	reply = rove_reply_at(replies, replies->end - age);
	if (!reply_matches(reply, pkt, psn, mtu))
		return;
	wants_gap = (pkt->traits & ROVE_IS_READ) &&
		    rove_psn_count(pkt->dma_len, mtu) != reply->end_psn - psn;

	/* All before @psn has arrived, unless the requester is just going on with a go-back-N. */
	if (psn != reply->first_psn || replies->end - age != replies->asked_again) {
		rove_gso_probe_on_ack(&resp->sender.gso, psn);
		rove_sender_on_loss(&resp->sender, psn);
		if (!wants_gap)
			rove_gso_probe_cancel(&resp->sender.gso);
	}
	replies->asked_again = replies->end - age + 1;

	/* One that asks for just a gap still wants the rest, so the reply itself carries on. */
	if (wants_gap) {
		replies->gap = *reply;
		reply = &replies->gap;
	} else {
		replies_rewind(replies, age);
	}
	if (pkt->traits & ROVE_IS_READ)
		reply->unsent = (struct rove_sge){ pkt->addr, pkt->dma_len, pkt->rkey };
	reply->next_psn = psn;
	reply->pending = true;
	reply->is_first = true;
	reply->send_twice = ROVE_QUIRK_RESUMED_READ_BEGINS_TWICE && !wants_gap &&
			    psn != reply->first_psn;
	if (reply->send_twice)
		replies->short_steps = SHORT_STEPS;
}

/* The responses from @psn on never left this host. @is_first is as it was for that PSN. */
void rove_replies_on_local_drop(struct rove_responder *resp, u32 psn, bool is_first)
{
	struct rove_replies *replies = &resp->replies;
	u32 age = resp->refusal ? 0 : replies_age_of(replies, psn);

	lockdep_assert_held(&resp->lock);

	replies_rewind(replies, age);
	for (; age; age--) {
		struct rove_reply *reply = rove_reply_at(replies, replies->end - age);
		bool whole = rove_psn_before(psn, reply->first_psn);
		u32 sent;

		reply->next_psn = whole ? reply->first_psn : psn;
		reply->is_first = whole || is_first;
		reply->pending = true;
		sent = (reply->next_psn - reply->first_psn) * resp->conn->mtu;
		reply->unsent = reply->range;
		reply->unsent.addr += sent;
		reply->unsent.length -= sent;
	}
}

/*
 * Return: the syndrome that asks the peer to wait for twice as long as the fault has lasted so
 * far. Six RNR retries then outlast a disk's seek, and a quick fault still costs only 1.28 ms.
 */
u8 rove_resp_page_fault_nak(const struct rove_responder *resp)
{
	u64 wait_ns = 2 * rove_fault_age_ns(&resp->fault);
	u8 timer = PAGE_FAULT_RNR_TIMER;

	while (timer < ROVE_TIME_CODE_MAX && rove_rnr_delay_ns(timer) < wait_ns)
		timer++;
	return ROVE_CLASS_RNR | timer;
}

/* Refuses the request at @psn. Unless that is an RNR NAK, the QP fails once it has been sent. */
void rove_resp_queue_nak(struct rove_responder *resp, enum rove_reason reason, u32 psn)
{
	u8 syndrome = rove_reasons[reason].nak;

	lockdep_assert_held(&resp->lock);

	if (syndrome != ROVE_CLASS_RNR)
		resp->refusal = reason;
	else if (reason == ROVE_ERR_PAGE_FAULT)
		syndrome = rove_resp_page_fault_nak(resp);
	else
		syndrome |= resp->conn->min_rnr_timer;
	rove_resp_queue_ack(resp, syndrome, psn);
}
