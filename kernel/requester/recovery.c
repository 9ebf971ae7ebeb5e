// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/limits.h>
#include <linux/time64.h>

#include "conn/cwnd.h"
#include "requester/recovery.h"

/* If the packet after a repair is missing too, the next repair is twice as long, up to this. */
#define MAX_REPAIR_LEN		32U
/* Holes count as close if they are within this fraction of the PSNs in flight. */
#define CLOSE_FRACTION		32
/* A path that has lost a packet within this time is probed sooner than any other. */
#define LOSSY_NS		NSEC_PER_SEC
#define LOSSY_MARGIN_NS		(100 * NSEC_PER_USEC)
/* The wait doubles up to this, and stays there for some probes, each of which tries a path. */
#define STEADY_PROBE_NS		(16 * NSEC_PER_MSEC)
#define STEADY_PROBES		32
#define PROBED_SAMPLES		3
#define MAX_BACKOFF		20

void rove_recovery_init(struct rove_recovery *rec, u32 psn)
{
	*rec = (struct rove_recovery){
		.acked_psn = psn,
		.next_psn = psn,
		.highest_psn = psn,
		.ackreq_end = psn,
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
	rec->timed_head = rec->timed_tail;
	/* In REFILL, ACKs often pass the packets that are being resent. */
	if (rec->state != ROVE_RECOVERY_REFILL)
		rec->state = ROVE_RECOVERY_OPEN;
	rec->undo.is_valid = false;
}

/* Call after the rewind. */
void rove_recovery_start_refill(struct rove_recovery *rec)
{
	rec->state = ROVE_RECOVERY_REFILL;
	rec->suspect_end = rec->highest_psn;
	rec->repair_psn = rec->acked_psn;
	rec->repair_end = rec->acked_psn;
}

/* Has the oldest @psns resent, except those from next_psn on, which are going to be anyway. */
void rove_recovery_start_repair(struct rove_recovery *rec, enum rove_recovery_state state, u32 psns)
{
	rec->repair_len = min(psns, rove_recovery_in_flight(rec));
	rec->state = rec->repair_len ? state : ROVE_RECOVERY_OPEN;
	rec->repair_psn = rec->acked_psn;
	rec->repair_end = rec->acked_psn + rec->repair_len;
	rec->suspect_end = state == ROVE_RECOVERY_PROBE ? rec->ackreq_end : rec->next_psn;
	rec->undo = (struct rove_undo){ rec->acked_psn, rec->repair_len == 1,
					state == ROVE_RECOVERY_PROBE };
	/* The timed packets' ACKs now wait for the repair, so they would measure too long. */
	if (state != ROVE_RECOVERY_PROBE)
		rec->timed_head = rec->timed_tail;
}

/* The packet at repair_psn has been sent. A READ request takes several @psns, and @ends_repair. */
void rove_recovery_on_resent(struct rove_recovery *rec, u32 psns, bool ends_repair, u64 now_ns)
{
	if (rec->timed_head == rec->timed_tail && !rec->probes)
		rove_recovery_time(rec, rec->repair_psn, true, now_ns);
	rec->repair_psn += psns;
	if (ends_repair)
		rec->repair_end = rec->repair_psn;
	if (!rove_recovery_ack_due(rec))
		rec->ackreq_end = rec->repair_psn;
}

/* A sequence NAK for acked_psn, which has @progressed if it acknowledged something new. */
enum rove_nak_action rove_recovery_on_nak(struct rove_recovery *rec, bool progressed)
{
	bool answers_repair = rec->state == ROVE_RECOVERY_NAK && progressed;
	u32 close = rove_recovery_in_flight(rec) / CLOSE_FRACTION;
	u32 distance = rec->acked_psn - rec->repair_end;
	u32 psns = answers_repair && !distance ? min(2 * rec->repair_len, MAX_REPAIR_LEN) : 1;

	if ((answers_repair && rove_recovery_in_repair(rec)) ||
	    (rec->state == ROVE_RECOVERY_REFILL && progressed &&
	     rove_psn_before(rec->acked_psn, rec->suspect_end)))
		return ROVE_NAK_KNOWN;
	/* Only a peer that keeps later packets can know of a second hole. */
	if (answers_repair)
		rec->peer_queues_ooo = true;
	rec->close_holes = answers_repair && distance <= close ? min(rec->close_holes + 1, 3) : 0;
	if (rec->close_holes == 3 && close > 1)
		return ROVE_NAK_GO_BACK;

	/* The last repair has arrived, and so has what was sent before it. */
	rec->arrived_end = answers_repair ? rec->suspect_end : rec->acked_psn;
	rove_recovery_start_repair(rec, ROVE_RECOVERY_NAK, psns);
	return rec->close_holes >= 2 ? ROVE_NAK_REPAIR_BURST : ROVE_NAK_REPAIR;
}

/*
 * No ACK comes for a round trip while a hole is being repaired. In that time as many
 * packets arrive as the path holds, and the link would idle if none took their place.
 */
u32 rove_recovery_pipe_in_repair(const struct rove_recovery *rec, u32 cwnd)
{
	const struct rove_rtt *rtt = &rec->rtt;
	u32 pipe = min(rec->next_psn - rec->arrived_end, rove_recovery_in_flight(rec));
	u32 bdp = div_u64((u64)cwnd * rtt->min_ns, max3(rtt->smoothed_ns, rtt->min_ns, 1U));

	return pipe - min(bdp, pipe);
}

/* Call once an ACK or a READ response has been acted on. */
enum rove_repair_result rove_recovery_on_response(struct rove_recovery *rec)
{
	enum rove_recovery_state state = rec->state;
	bool jumped = rec->acked_psn != rec->repair_end;
	bool more_lost = rove_psn_before(rec->acked_psn, rec->suspect_end);

	if (state == ROVE_RECOVERY_OPEN || rove_recovery_in_repair(rec) ||
	    (state == ROVE_RECOVERY_REFILL && more_lost))
		return ROVE_REPAIR_NOTHING_NEW;

	rec->state = ROVE_RECOVERY_OPEN;
	if (state == ROVE_RECOVERY_NAK && (jumped || more_lost)) {
		rec->peer_queues_ooo = jumped;
		return jumped ? ROVE_REPAIR_NOTHING_NEW : ROVE_REPAIR_GO_BACK;
	}
	/* An ACK that passes a probe was only late or lost, which is no sign of congestion. */
	if (state == ROVE_RECOVERY_READ_GAP || !more_lost)
		return state == ROVE_RECOVERY_PROBE && !jumped ? ROVE_REPAIR_TAIL_LOSS :
								 ROVE_REPAIR_NOTHING_NEW;

	if (!jumped) {
		/* The rest may be lost or only late, so wait for the probe timer once more. */
		rec->state = ROVE_RECOVERY_PROBE_ACKED;
	} else if (state == ROVE_RECOVERY_PROBE) {
		u32 suspect_end = rec->suspect_end;

		/* The ACK stopped at a further hole, whose NAK was lost. */
		rove_recovery_start_repair(rec, ROVE_RECOVERY_PROBE, 1);
		rec->suspect_end = suspect_end;
	}
	return ROVE_REPAIR_NOTHING_NEW;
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
	rec->probes = min(rec->probes + 1, STEADY_PROBES + MAX_BACKOFF);
	return false;
}

/*
 * The ACK may be the probe's, and then the sample includes the probe timeout, which would grow by
 * feeding on itself (Karn's rule). But if every packet is probed, the timeout is too short.
 */
static void recovery_take_probed_sample(struct rove_recovery *rec, const struct rove_ack *ack)
{
	rec->was_probed = false;
	rec->timed_head = rec->timed_tail;
	rec->probed_rtt_ns = ack->rtt_ns;
	if (!ack->rtt_ns || (rec->rtt.latest_ns && ++rec->probed_samples < PROBED_SAMPLES))
		return;
	rove_rtt_add(&rec->rtt, ack);
	rec->probed_samples = 0;
}

/* Return: the round trip that the latest ACKs show, if any. Call it soon after them. */
struct rove_ack rove_recovery_take_sample(struct rove_recovery *rec, u64 now_ns)
{
	struct rove_ack ack = {};

	for (; rove_recovery_has_sample(rec); rec->timed_head++) {
		const struct rove_timed_packet *timed =
			&rec->timed[rec->timed_head % ROVE_TIMED_PACKETS];

		ack.rtt_ns = clamp_t(u64, now_ns - timed->sent_ns, 1, U32_MAX);
		ack.of_resent = timed->is_resent;
	}
	if (unlikely(rec->was_probed)) {
		recovery_take_probed_sample(rec, &ack);
		ack.was_probed = true;
		return ack;
	}
	if (ack.rtt_ns) {
		rove_rtt_add(&rec->rtt, &ack);
		rec->probed_samples = 0;
	}
	/* So soon, it may be the first copy that has been acknowledged. */
	if (unlikely(ack.of_resent) && ack.rtt_ns < rec->rtt.smoothed_ns / 2)
		ack.rtt_ns = 0;
	return ack;
}

/*
 * A second answer has come for @psn. If that follows a resend, both copies have arrived. If the
 * resend was a probe, the probe timeout is raised to the ACK delay that was seen.
 */
bool rove_recovery_was_spurious(struct rove_recovery *rec, u32 psn)
{
	if (!rec->undo.is_valid || !rove_psn_within(psn, rec->undo.psn, rec->acked_psn))
		return false;
	rec->undo.is_valid = false;
	if (rec->undo.was_probe)
		rec->slow_ack_ns = max(rec->slow_ack_ns, rec->probed_rtt_ns);
	return true;
}

static u64 recovery_backoff_ns(u64 wait_ns, u32 probes)
{
	u64 steady_ns = max_t(u64, wait_ns, STEADY_PROBE_NS);

	if (probes > STEADY_PROBES)
		return steady_ns << (probes - STEADY_PROBES);
	return min(wait_ns << min_t(u32, probes, MAX_BACKOFF), steady_ns);
}

/*
 * Return: the probe timeout. It is short, because a spurious probe costs one packet and a late one
 * leaves the link idle. @peer_rtt_ns is what other QPs have measured, and @reorder_ns is the
 * reordering window of the responses.
 */
u64 rove_recovery_probe_timeout(struct rove_recovery *rec, u32 peer_rtt_ns, u32 reorder_ns,
				u64 now_ns)
{
	const struct rove_rtt *rtt = &rec->rtt;
	u64 wait_ns = rove_answer_time_ns(max3(rtt->smoothed_ns, rtt->latest_ns, peer_rtt_ns));

	if (unlikely(rec->loss_ns) && now_ns >= rec->loss_ns + LOSSY_NS) {
		rec->loss_ns = 0;
		rec->slow_ack_ns = 0;
	}
	if (unlikely(rec->loss_ns) && rtt->latest_ns)
		wait_ns = min(wait_ns, max(2ULL * min(rtt->smoothed_ns, rtt->latest_ns),
					   5ULL * rec->slow_ack_ns / 4) + LOSSY_MARGIN_NS);
	wait_ns += 2ULL * reorder_ns;
	return unlikely(rec->probes) ? recovery_backoff_ns(wait_ns, rec->probes) : wait_ns;
}
