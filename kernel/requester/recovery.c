// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/limits.h>
#include <linux/time64.h>

#include "requester/recovery.h"

/* If the packet after a repair is missing too, the next repair is twice as long, up to this. */
#define MAX_REPAIR_LEN		32U
/* Bit errors seldom take so many packets in a row, but a full queue does. */
#define BURST_LEN		4
/* A path that has lost a packet within this time is probed sooner than any other. */
#define LOSSY_NS		NSEC_PER_SEC
#define LOSSY_MARGIN_NS		(100 * NSEC_PER_USEC)
#define CLEAN_MARGIN_NS		(2 * NSEC_PER_MSEC)
#define MAX_PROBE_BACKOFF	20

void rove_recovery_init(struct rove_recovery *rec, u32 psn, struct rove_cc *cc)
{
	*rec = (struct rove_recovery){
		.acked_psn = psn,
		.next_psn = psn,
		.highest_psn = psn,
		.ackreq_end = psn,
		.cwnd_cut_psn = psn,
		.cc = cc,
	};
}

/* Everything from @psn on is to be sent again. */
void rove_recovery_rewind(struct rove_recovery *rec, u32 psn)
{
	rec->next_psn = psn;
	if (!rove_psn_within(rec->ackreq_end, rec->acked_psn, psn))
		rec->ackreq_end = rec->acked_psn;
	/* The first packet gets AckReq, in case the peer has them all and only ACKs were lost. */
	rec->since_ackreq = ROVE_MAX_IN_FLIGHT;
	rec->timed_ns = 0;
	rec->state = ROVE_RECOVERY_OPEN;
	rec->probe_ns = 0;
}

/* Congestion control hears of single losses once in a round trip, and of the others each time. */
void rove_recovery_on_loss(struct rove_recovery *rec, enum rove_loss loss, u64 now_ns)
{
	rec->loss_ns = now_ns;
	if (loss == ROVE_LOSS_SINGLE &&
	    rove_psn_within(rec->cwnd_cut_psn - 1, rec->acked_psn, rec->highest_psn))
		return;
	rec->cc->ops->on_loss(rec->cc, loss);
	rec->cwnd_cut_psn = rec->highest_psn;
}

/* Has the oldest @psns resent, except those from next_psn on, which are going to be anyway. */
void rove_recovery_start_repair(struct rove_recovery *rec, enum rove_recovery_state state, u32 psns)
{
	rec->repair_len = min(psns, rove_recovery_in_flight(rec));
	rec->state = rec->repair_len ? state : ROVE_RECOVERY_OPEN;
	rec->repair_psn = rec->acked_psn;
	rec->repair_end = rec->acked_psn + rec->repair_len;
	rec->suspect_end = state == ROVE_RECOVERY_PROBE ? rec->ackreq_end : rec->next_psn;
	rec->probe_ns = 0;
	/* The timed packet's ACK now waits for the repair, so it would measure too long. */
	if (state != ROVE_RECOVERY_PROBE)
		rec->timed_ns = 0;
}

/* The packet at repair_psn has been sent. A READ request takes several @psns, and @ends_repair. */
void rove_recovery_on_resent(struct rove_recovery *rec, u32 psns, bool ends_repair, u64 now_ns)
{
	if (!rec->timed_ns && !rec->probes) {
		rec->timed_psn = rec->repair_psn;
		rec->timed_ns = now_ns;
		rec->timed_is_resent = true;
	}
	rec->repair_psn += psns;
	if (ends_repair)
		rec->repair_end = rec->repair_psn;
	if (!rove_recovery_ack_due(rec))
		rec->ackreq_end = rec->repair_psn;
}

/*
 * A sequence NAK for acked_psn, which has @progressed if it acknowledged something new.
 * Return: false if that packet is already part of the repair under way.
 */
bool rove_recovery_on_nak(struct rove_recovery *rec, bool progressed, u64 now_ns)
{
	bool answers_repair = rec->state == ROVE_RECOVERY_NAK && progressed;
	u32 psns = 1;

	if (answers_repair && rove_recovery_in_repair(rec))
		return false;
	/* Only a peer that keeps later packets can know of a second hole. */
	if (answers_repair)
		rec->peer_queues_ooo = true;
	if (answers_repair && rec->acked_psn == rec->repair_end)
		psns = min(2 * rec->repair_len, MAX_REPAIR_LEN);

	rove_recovery_on_loss(rec, psns == BURST_LEN ? ROVE_LOSS_BURST : ROVE_LOSS_SINGLE, now_ns);
	rove_recovery_start_repair(rec, ROVE_RECOVERY_NAK, psns);
	return true;
}

/* Call once an ACK or a READ response has been acted on. Return: whether to go back N. */
bool rove_recovery_on_response(struct rove_recovery *rec)
{
	enum rove_recovery_state state = rec->state;
	bool jumped = rec->acked_psn != rec->repair_end;
	bool more_lost = rove_psn_before(rec->acked_psn, rec->suspect_end);

	if (state == ROVE_RECOVERY_OPEN || rove_recovery_in_repair(rec))
		return false;

	rec->state = ROVE_RECOVERY_OPEN;
	if (state == ROVE_RECOVERY_NAK && (jumped || more_lost)) {
		rec->peer_queues_ooo = jumped;
		return !jumped;
	}
	if (state == ROVE_RECOVERY_READ_GAP || !more_lost)
		return false;

	if (!jumped) {
		/* The rest may be lost or only late, so wait for the probe timer once more. */
		rec->state = ROVE_RECOVERY_PROBE_ACKED;
	} else if (state == ROVE_RECOVERY_PROBE) {
		u32 suspect_end = rec->suspect_end;

		/* The ACK stopped at a further hole, whose NAK was lost. */
		rove_recovery_start_repair(rec, ROVE_RECOVERY_PROBE, 1);
		rec->suspect_end = suspect_end;
	}
	return false;
}

/* Return: whether to go back N. If not, a probe is now due to be sent. */
bool rove_recovery_on_probe_timer(struct rove_recovery *rec)
{
	if (rec->state == ROVE_RECOVERY_PROBE_ACKED)
		return true;

	if (rove_recovery_in_repair(rec))
		rec->repair_psn = rec->acked_psn;
	else
		rove_recovery_start_repair(rec, ROVE_RECOVERY_PROBE, 1);
	rec->probes = min(rec->probes + 1, MAX_PROBE_BACKOFF);
	rec->probe_ns = 0;
	return false;
}

/* Call soon after rove_recovery_has_rtt_sample() has become true. */
void rove_recovery_sample_rtt(struct rove_recovery *rec, u64 now_ns)
{
	u32 sample = clamp_t(u64, now_ns - rec->timed_ns, 1, U32_MAX);
	struct rove_rtt *rtt = &rec->cc->rtt;

	rec->timed_ns = 0;
	rtt->latest_ns = sample;
	rtt->smoothed_ns = rtt->smoothed_ns ? rtt->smoothed_ns - rtt->smoothed_ns / 8 + sample / 8 :
					      sample;
	if (!rec->timed_is_resent)
		rtt->min_ns = min_not_zero(rtt->min_ns, sample);
}

/*
 * Starts the probe timer, unless it is running. It is short, because a needless
 * probe costs one packet and a late one leaves the link idle.
 * Return: when it expires, or 0 if no RTT is known yet.
 */
u64 rove_recovery_probe_time(struct rove_recovery *rec, u64 now_ns)
{
	const struct rove_rtt *rtt = &rec->cc->rtt;
	u64 wait_ns;

	if (rec->probe_ns || !rtt->latest_ns)
		return rec->probe_ns;

	if (rec->loss_ns && now_ns - rec->loss_ns < LOSSY_NS)
		wait_ns = 2ULL * min(rtt->smoothed_ns, rtt->latest_ns) + LOSSY_MARGIN_NS;
	else
		wait_ns = 2ULL * max(rtt->smoothed_ns, rtt->latest_ns) + CLEAN_MARGIN_NS;
	rec->probe_ns = now_ns + (wait_ns << rec->probes);
	return rec->probe_ns;
}
