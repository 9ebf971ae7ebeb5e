/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A reliable requester's view of its PSNs: which to send next, and which again.
 *
 * A NAK has only its hole resent, with AckReq. If the answer jumps past the
 * hole, the peer was holding what followed. If not, the requester goes back N.
 * Silence is probed with the oldest packet, long before the ACK timeout.
 *
 * The caller supplies the time and serializes calls.
 */
#ifndef ROVE_PROTO_RECOVERY_H
#define ROVE_PROTO_RECOVERY_H

#include "proto/psn.h"
#include "proto/window.h"

enum rove_phase {
	ROVE_FLOWING,
	ROVE_REPAIRING,		/* a hole that a NAK named */
	ROVE_REFETCHING,	/* a gap in a READ response */
	ROVE_PROBING,
	ROVE_DOUBTING,		/* the probe alone was answered; the rest is lost or late */
};

/* One packet at a time is timed. All are 0 until there is a sample. */
struct rove_rtt {
	u32 smoothed_ns;
	u32 latest_ns;
	u32 least_ns;
	u32 timed_psn;
	u64 timed_ns;		/* when it was sent; 0 if none is timed */
	bool resent;		/* so the answer may be to the first copy */
};

/* PSNs run acked <= next <= highest. */
struct rove_recovery {
	u32 acked_psn;		/* the oldest that is not acknowledged */
	u32 next_psn;		/* falls back to resend everything */
	u32 highest_psn;	/* one past the last ever sent */
	u32 asked_psn;		/* one past the last packet that asked for an answer */
	u32 unasked;		/* packets since then */
	struct rove_window window;
	struct rove_rtt rtt;

	enum rove_phase phase;
	u32 repair_psn;		/* the next to resend, up to repair_end */
	u32 repair_end;
	u32 repair_len;
	u32 suspect_end;	/* what is before this would have arrived before the repair */
	u32 shrunk_psn;		/* losses before this have shrunk the window already */
	bool peer_holds;
	u8 probes;		/* since the last progress */
	u64 probe_ns;		/* when the next is due; 0 until the clock is started */
	u64 loss_ns;		/* of the latest sure loss */
};

void rove_recovery_init(struct rove_recovery *rec, u32 psn, u32 mtu);
void rove_recovery_rewind(struct rove_recovery *rec, u32 psn);
void rove_recovery_on_loss(struct rove_recovery *rec, bool costly, u64 now_ns);
void rove_recovery_repair(struct rove_recovery *rec, enum rove_phase phase, u32 psns);
void rove_recovery_resent(struct rove_recovery *rec, u32 psns, bool ends, u64 now_ns);
bool rove_recovery_on_nak(struct rove_recovery *rec, bool progressed, u64 now_ns);
bool rove_recovery_on_answer(struct rove_recovery *rec);
bool rove_recovery_on_silence(struct rove_recovery *rec);
void rove_recovery_take_rtt(struct rove_recovery *rec, u64 now_ns);
u64 rove_recovery_probe_time(struct rove_recovery *rec, u64 now_ns);

static inline u32 rove_recovery_in_flight(const struct rove_recovery *rec)
{
	return rec->next_psn - rec->acked_psn;
}

/* Does the peer owe an answer? Only then does silence mean anything. */
static inline bool rove_recovery_awaits(const struct rove_recovery *rec)
{
	return rove_psn_within(rec->asked_psn - 1, rec->acked_psn, rec->next_psn);
}

/* Has a repair been started that is not yet answered? */
static inline bool rove_recovery_is_mending(const struct rove_recovery *rec)
{
	return unlikely(rec->phase != ROVE_FLOWING) &&
	       rove_psn_before(rec->acked_psn, rec->repair_end);
}

/* Is repair_psn to be resent, before anything else? */
static inline bool rove_recovery_repair_due(const struct rove_recovery *rec)
{
	return rove_recovery_is_mending(rec) && rove_psn_before(rec->repair_psn, rec->repair_end);
}

/* With no answer owed, nothing would open the window again, so one request always goes. */
static inline bool rove_recovery_admits(const struct rove_recovery *rec, u32 psns)
{
	if (unlikely(rec->phase == ROVE_REPAIRING) && !rec->peer_holds)
		return false;
	return rove_recovery_in_flight(rec) + psns <= rec->window.packets ||
	       !rove_recovery_awaits(rec);
}

/* Must the next packet have AckReq? A responder may stay silent unless it is asked. */
static inline bool rove_recovery_must_ask(const struct rove_recovery *rec)
{
	u32 window = rec->window.packets;

	return rec->unasked + 1 >= max(window / 4, min(window / 2, ROVE_WINDOW_MIN)) ||
	       (rove_recovery_in_flight(rec) + 1 >= window && !rove_recovery_awaits(rec));
}

/* The packet at next_psn has been sent. It takes @psns, and @asks for an answer or not. */
static inline void rove_recovery_sent(struct rove_recovery *rec, u32 psns, bool asks, u64 now_ns)
{
	bool is_new = rec->next_psn == rec->highest_psn;

	if (asks && !rec->rtt.timed_ns) {
		rec->rtt.timed_psn = rec->next_psn;
		rec->rtt.timed_ns = now_ns;
		rec->rtt.resent = !is_new;
	}
	rec->next_psn += psns;
	if (is_new)
		rec->highest_psn = rec->next_psn;
	rec->unasked = asks ? 0 : rec->unasked + 1;
	if (asks)
		rec->asked_psn = rec->next_psn;
}

/* The peer has all before @psn. If that is past next_psn, rewind to it. */
static inline void rove_recovery_delivered(struct rove_recovery *rec, u32 psn)
{
	rove_window_on_ack(&rec->window, psn - rec->acked_psn);
	rec->acked_psn = psn;
	rec->probes = 0;
	rec->probe_ns = 0;
	if (unlikely(rec->phase != ROVE_FLOWING) && rove_psn_before(rec->repair_psn, psn))
		rec->repair_psn = psn;
}

#endif /* ROVE_PROTO_RECOVERY_H */
