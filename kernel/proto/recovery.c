// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/limits.h>
#include <linux/math64.h>
#include <linux/time64.h>

#include "proto/recovery.h"

/* Neighbouring holes double the repair, up to this. */
#define LONGEST_REPAIR		32U
/* A path that has lost a packet this lately is probed eagerly, and any other with patience. */
#define LOSSY_NS		NSEC_PER_SEC
#define EAGER_MARGIN_NS		(100 * NSEC_PER_USEC)
#define PATIENT_MARGIN_NS	(2 * NSEC_PER_MSEC)
#define MAX_BACKOFF		20

void rove_recovery_init(struct rove_recovery *rec, u32 psn, u32 mtu)
{
	*rec = (struct rove_recovery){
		.acked_psn = psn,
		.next_psn = psn,
		.highest_psn = psn,
		.asked_psn = psn,
		.shrunk_psn = psn,
	};
	rove_window_init(&rec->window, mtu);
}

/* Everything from @psn on is to be sent again. The first asks, in case the peer has it all. */
void rove_recovery_rewind(struct rove_recovery *rec, u32 psn)
{
	rec->next_psn = psn;
	if (!rove_psn_within(rec->asked_psn, rec->acked_psn, psn))
		rec->asked_psn = rec->acked_psn;
	rec->unasked = ROVE_WINDOW_MAX;
	rec->rtt.timed_ns = 0;
	rec->phase = ROVE_FLOWING;
	rec->probe_ns = 0;
}

static u32 packets_in_pipe(const struct rove_recovery *rec)
{
	const struct rove_rtt *rtt = &rec->rtt;

	if (!rtt->least_ns)
		return 0;
	return div_u64((u64)rec->window.packets * rtt->least_ns,
		       max(rtt->smoothed_ns, rtt->least_ns));
}

/* Cheap losses shrink the window once in a round trip, and @costly ones every time. */
void rove_recovery_on_loss(struct rove_recovery *rec, bool costly, u64 now_ns)
{
	rec->loss_ns = now_ns;
	if (costly)
		rove_window_halve(&rec->window);
	else if (!rove_psn_within(rec->shrunk_psn - 1, rec->acked_psn, rec->highest_psn))
		rove_window_trim(&rec->window, packets_in_pipe(rec));
	else
		return;
	rec->shrunk_psn = rec->highest_psn;
}

/* Has up to @psns of the oldest resent. Those that a rewind is about to resend need no repair. */
void rove_recovery_repair(struct rove_recovery *rec, enum rove_phase phase, u32 psns)
{
	rec->repair_len = min(psns, rove_recovery_in_flight(rec));
	rec->phase = rec->repair_len ? phase : ROVE_FLOWING;
	rec->repair_psn = rec->acked_psn;
	rec->repair_end = rec->acked_psn + rec->repair_len;
	rec->suspect_end = phase == ROVE_PROBING ? rec->asked_psn : rec->next_psn;
	rec->probe_ns = 0;
	if (phase != ROVE_PROBING)
		rec->rtt.timed_ns = 0;
}

/* The packet at repair_psn has been sent. A READ request takes several @psns, and @ends it. */
void rove_recovery_resent(struct rove_recovery *rec, u32 psns, bool ends, u64 now_ns)
{
	if (!rec->rtt.timed_ns && !rec->probes) {
		rec->rtt.timed_psn = rec->repair_psn;
		rec->rtt.timed_ns = now_ns;
		rec->rtt.resent = true;
	}
	rec->repair_psn += psns;
	if (ends)
		rec->repair_end = rec->repair_psn;
	if (!rove_recovery_awaits(rec))
		rec->asked_psn = rec->repair_psn;
}

/* A sequence NAK for acked_psn, which it has @progressed to or not. Return: whether it is news. */
bool rove_recovery_on_nak(struct rove_recovery *rec, bool progressed, u64 now_ns)
{
	bool in_episode = rec->phase == ROVE_REPAIRING && progressed;
	u32 psns = 1;

	if (in_episode && rove_recovery_is_mending(rec))
		return false;
	if (in_episode)
		rec->peer_holds = true;
	if (in_episode && rec->acked_psn == rec->repair_end)
		psns = min(2 * rec->repair_len, LONGEST_REPAIR);

	/* Chance seldom takes four packets running, but a full queue does. */
	rove_recovery_on_loss(rec, psns == 4, now_ns);
	rove_recovery_repair(rec, ROVE_REPAIRING, psns);
	return true;
}

/* After any response but a NAK has been acted on. Return: whether to go back N. */
bool rove_recovery_on_answer(struct rove_recovery *rec)
{
	enum rove_phase phase = rec->phase;
	bool jumped = rec->acked_psn != rec->repair_end;
	bool more_lost = rove_psn_before(rec->acked_psn, rec->suspect_end);

	if (phase == ROVE_FLOWING || rove_recovery_is_mending(rec))
		return false;

	rec->phase = ROVE_FLOWING;
	if (phase == ROVE_REPAIRING && (jumped || more_lost)) {
		rec->peer_holds = jumped;
		return !jumped;
	}
	if (phase == ROVE_REFETCHING || !more_lost)
		return false;

	if (!jumped) {
		rec->phase = ROVE_DOUBTING;
	} else if (phase == ROVE_PROBING) {
		u32 suspect_end = rec->suspect_end;

		/* The answer stopped at a hole whose NAK was lost. */
		rove_recovery_repair(rec, ROVE_PROBING, 1);
		rec->suspect_end = suspect_end;
	}
	return false;
}

/* The probe time has come. Return: whether to go back N; if not, a probe is now due. */
bool rove_recovery_on_silence(struct rove_recovery *rec)
{
	if (rec->phase == ROVE_DOUBTING)
		return true;

	if (rove_recovery_is_mending(rec))
		rec->repair_psn = rec->acked_psn;
	else
		rove_recovery_repair(rec, ROVE_PROBING, 1);
	rec->probes = min(rec->probes + 1, MAX_BACKOFF);
	rec->probe_ns = 0;
	return false;
}

/* Call soon after any progress. */
void rove_recovery_take_rtt(struct rove_recovery *rec, u64 now_ns)
{
	struct rove_rtt *rtt = &rec->rtt;
	u32 sample;

	if (!rtt->timed_ns || !rove_psn_before(rtt->timed_psn, rec->acked_psn))
		return;

	sample = clamp_t(u64, now_ns - rtt->timed_ns, 1, U32_MAX);
	rtt->timed_ns = 0;
	rtt->latest_ns = sample;
	rtt->smoothed_ns = rtt->smoothed_ns ? rtt->smoothed_ns - rtt->smoothed_ns / 8 + sample / 8 :
					      sample;
	if (!rtt->resent)
		rtt->least_ns = min_not_zero(rtt->least_ns, sample);
}

/*
 * Starts the clock if it is not running. A needless probe costs one packet, and
 * a late one an idle link. Return: 0 if no round trip is known to go by.
 */
u64 rove_recovery_probe_time(struct rove_recovery *rec, u64 now_ns)
{
	const struct rove_rtt *rtt = &rec->rtt;
	u64 wait_ns;

	if (rec->probe_ns || !rtt->latest_ns)
		return rec->probe_ns;

	if (rec->loss_ns && now_ns - rec->loss_ns < LOSSY_NS)
		wait_ns = 2ULL * min(rtt->smoothed_ns, rtt->latest_ns) + EAGER_MARGIN_NS;
	else
		wait_ns = 2ULL * max(rtt->smoothed_ns, rtt->latest_ns) + PATIENT_MARGIN_NS;
	rec->probe_ns = now_ns + (wait_ns << rec->probes);
	return rec->probe_ns;
}
