/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A reliable requester's PSNs: which to send next, and which to send again.
 *
 *	   acked_psn            next_psn           highest_psn
 *	acked  |   in flight       |  to be resent      |  never sent
 *
 * RoCE has only cumulative ACKs, and a NAK that names the first missing packet.
 * The standard answer to that NAK is go-back-N. But rove's responder, and some
 * adapters, keep the packets that came after a loss. So the requester first
 * resends only the missing packet, with AckReq, which is called a repair. The
 * ACK for it shows what kind of peer this is:
 *
 *	OPEN --sequence NAK--> NAK --ACK jumps past the repair--------> OPEN
 *	                        | `--NAK for the next hole--> NAK
 *	                        `--ACK for the repair alone--> go back N
 *
 *	OPEN --gap in a READ response--> READ_GAP --gap is filled-----> OPEN
 *
 * If the last packets are lost, no NAK comes. So after two round trips of
 * silence, long before the ACK timeout, the oldest packet is resent as a probe,
 * as in TCP's tail loss probe:
 *
 *	OPEN --probe timer--> PROBE --ACK for everything--------------> OPEN
 *	                        | `--ACK stops at another hole--> PROBE
 *	                        `--ACK for the probe alone--> PROBE_ACKED
 *	PROBE_ACKED --probe timer--> go back N
 *
 * The caller supplies the time and holds the requester's lock.
 */
#ifndef ROVE_REQUESTER_RECOVERY_H
#define ROVE_REQUESTER_RECOVERY_H

#include "cc/cc.h"
#include "proto/psn.h"

enum rove_recovery_state {
	ROVE_RECOVERY_OPEN,
	ROVE_RECOVERY_NAK,
	ROVE_RECOVERY_READ_GAP,
	ROVE_RECOVERY_PROBE,
	ROVE_RECOVERY_PROBE_ACKED,
};

enum rove_nak_verdict {
	ROVE_NAK_KNOWN,		/* that packet is part of the repair under way */
	ROVE_NAK_REPAIR,
	ROVE_NAK_REPAIR_BURST,	/* the third hole or more, each close to the last */
	ROVE_NAK_GO_BACK,	/* so many that a round trip for each would take too long */
};

#define ROVE_TIMED_PACKETS	8

struct rove_timed_packet {
	u64 sent_ns;
	u32 psn;
	bool is_resent;
};

struct rove_recovery {
	u32 acked_psn;		/* the oldest that is not acknowledged */
	u32 next_psn;
	u32 highest_psn;	/* one past the last ever sent */
	u32 ackreq_end;		/* one past the last packet that had AckReq */
	u32 since_ackreq;	/* packets sent after that one */

	/* The limits of the present step, from rove_recovery_set_window(). */
	u32 cwnd;
	u32 window_end;		/* one past the last PSN that may be sent */
	u32 ackreq_every;
	bool may_time;

	/* A ring of the packets that are being timed. Its indices run freely. */
	struct rove_timed_packet timed[ROVE_TIMED_PACKETS];
	u32 timed_head;
	u32 timed_tail;
	struct rove_rtt rtt;
	struct rove_timed_packet overtaken;	/* a later one was acknowledged before it, */
	u32 overtaking_rtt_ns;			/* in this time; or 0 */
	u32 skew_ns;
	u64 reordered_ns;	/* when an ACK was last overtaken; 0 once that is long ago */
	u32 newly_acked;	/* since rove_recovery_take_ack() */
	bool was_probed;	/* and a probe came before that ACK */

	enum rove_recovery_state state;
	u32 repair_psn;		/* the next to resend, up to repair_end */
	u32 repair_end;
	u32 repair_len;
	u32 suspect_end;	/* if the repair's ACK stops before this, more has been lost */
	u32 arrived_end;	/* in state NAK: all before this have arrived, or are lost */
	u8 close_holes;		/* in a row, each close to the one before */
	bool peer_queues_ooo;	/* the last repair showed that the peer keeps later packets */
	u8 probes;		/* since the last progress */
	u64 probe_ns;		/* when the next is due; 0 while the timer is not running */
	bool may_be_needless;	/* the last repair or probe was of one packet, */
	u32 resent_psn;		/* this one, */
	u32 resent_end;		/* when next_psn was this, */
	u64 silent_ns;		/* after silence since this time; or 0, after a NAK */
	u64 timer_ns;		/* when the probe timer was last started */
	u32 patience_ns;	/* answers have been seen to take this long */
	u64 loss_ns;		/* of the latest loss that was certain; 0 once that is long ago */
};

void rove_recovery_init(struct rove_recovery *rec, u32 psn);
void rove_recovery_rewind(struct rove_recovery *rec, u32 psn);
void rove_recovery_start_repair(struct rove_recovery *rec, enum rove_recovery_state state,
				u32 psns);
void rove_recovery_on_resent(struct rove_recovery *rec, u32 psns, bool ends_repair, u64 now_ns);
enum rove_nak_verdict rove_recovery_on_nak(struct rove_recovery *rec, bool progressed);
bool rove_recovery_on_response(struct rove_recovery *rec);
bool rove_recovery_on_probe_timer(struct rove_recovery *rec);
struct rove_ack rove_recovery_take_ack(struct rove_recovery *rec, u64 now_ns);
bool rove_recovery_was_needless(struct rove_recovery *rec, u32 psn, u64 now_ns);
void rove_recovery_on_late_ack(struct rove_recovery *rec, u32 psn, u64 now_ns);
u64 rove_recovery_probe_time(struct rove_recovery *rec, u32 peer_rtt_ns, u32 skew_ns, u64 now_ns);
u32 rove_recovery_pipe_in_repair(const struct rove_recovery *rec);

static inline u32 rove_recovery_in_flight(const struct rove_recovery *rec)
{
	return rec->next_psn - rec->acked_psn;
}

/* The oldest packet is to be resent. @silent_ns is as the field of that name. */
static inline void rove_recovery_watch_resend(struct rove_recovery *rec, u64 silent_ns)
{
	rec->may_be_needless = true;
	rec->resent_psn = rec->acked_psn;
	rec->resent_end = rec->next_psn;
	rec->silent_ns = silent_ns;
}

/* Is a packet with AckReq in flight? Only then does the peer's silence mean anything. */
static inline bool rove_recovery_ack_due(const struct rove_recovery *rec)
{
	return rove_psn_within(rec->ackreq_end - 1, rec->acked_psn, rec->next_psn);
}

/* Has a repair or a probe been started that is not yet acknowledged? */
static inline bool rove_recovery_in_repair(const struct rove_recovery *rec)
{
	return unlikely(rec->state != ROVE_RECOVERY_OPEN) &&
	       rove_psn_before(rec->acked_psn, rec->repair_end);
}

/*
 * Has a repair's ACK left just the last packet that was sent? rove's responder holds that one
 * until another comes (conn/ooo.h), so this shows neither a loss nor what kind of peer it is.
 */
static inline bool rove_recovery_lacks_only_last(const struct rove_recovery *rec)
{
	return rec->state == ROVE_RECOVERY_NAK && !rove_recovery_in_repair(rec) &&
	       rec->acked_psn + 1 == rec->suspect_end && rec->next_psn == rec->suspect_end;
}

/* Is repair_psn to be resent, before anything else? */
static inline bool rove_recovery_repair_due(const struct rove_recovery *rec)
{
	return rove_recovery_in_repair(rec) && rove_psn_before(rec->repair_psn, rec->repair_end);
}

/* Return: how many packets to take for still being in the network. */
static inline u32 rove_recovery_pipe(const struct rove_recovery *rec)
{
	if (unlikely(rec->state == ROVE_RECOVERY_NAK) && rec->peer_queues_ooo)
		return rove_recovery_pipe_in_repair(rec);
	return rove_recovery_in_flight(rec);
}

/* At most @cwnd packets are to be in the network, and @max_span PSNs unacknowledged. */
static inline void rove_recovery_set_window(struct rove_recovery *rec, u32 cwnd, u32 max_span)
{
	u32 gone = rove_recovery_in_flight(rec) - rove_recovery_pipe(rec);

	rec->cwnd = min(cwnd, max_span);
	rec->window_end = rec->acked_psn + min(gone + cwnd, max_span);
	rec->ackreq_every = min(rec->cwnd / 2, rec->loss_ns ? clamp(rec->cwnd / 4, 8U, 64U) : 64U);
}

static inline bool rove_recovery_may_send(const struct rove_recovery *rec, u32 psns)
{
	/* This peer may be dropping all that comes after the hole. */
	if (unlikely(rec->state == ROVE_RECOVERY_NAK) && !rec->peer_queues_ooo)
		return false;
	/* If no ACK is due, nothing would ever open the window, so one packet may exceed it. */
	return !rove_psn_before(rec->window_end, rec->next_psn + psns) ||
	       !rove_recovery_ack_due(rec);
}

/*
 * A responder need not acknowledge a packet without AckReq. So it is set twice in
 * a window, or four times if ACKs may get lost, and on the packet that fills the
 * window if no other in flight has it.
 */
static inline bool rove_recovery_needs_ackreq(const struct rove_recovery *rec)
{
	return rec->since_ackreq + 1 >= rec->ackreq_every ||
	       (!rove_psn_before(rec->next_psn + 1, rec->window_end) &&
		!rove_recovery_ack_due(rec));
}

/* Has a packet that is being timed been acknowledged? */
static inline bool rove_recovery_has_sample(const struct rove_recovery *rec)
{
	return rec->timed_head != rec->timed_tail &&
	       rove_psn_before(rec->timed[rec->timed_head % ROVE_TIMED_PACKETS].psn,
			       rec->acked_psn);
}

static inline void rove_recovery_time(struct rove_recovery *rec, u32 psn, bool is_resent,
				      u64 now_ns)
{
	rec->timed[rec->timed_tail++ % ROVE_TIMED_PACKETS] =
		(struct rove_timed_packet){ now_ns, psn, is_resent };
}

/* Spreads the timed packets over the window. Behind a hole, an ACK would wait for its repair. */
static inline bool rove_recovery_should_time(const struct rove_recovery *rec)
{
	u32 newest_psn = rec->timed[(rec->timed_tail - 1) % ROVE_TIMED_PACKETS].psn;
	u32 count = rec->timed_tail - rec->timed_head;

	if (count && (rec->next_psn - newest_psn < rec->cwnd / ROVE_TIMED_PACKETS ||
		      count == ROVE_TIMED_PACKETS))
		return false;
	return rec->state == ROVE_RECOVERY_OPEN;
}

/* The packet at next_psn, which takes @psns, has been sent. */
static inline void rove_recovery_on_sent(struct rove_recovery *rec, u32 psns, bool ack_request,
					 u64 now_ns)
{
	bool is_new = rec->next_psn == rec->highest_psn;

	if (ack_request && rec->may_time && rove_recovery_should_time(rec))
		rove_recovery_time(rec, rec->next_psn, !is_new, now_ns);
	rec->next_psn += psns;
	if (is_new)
		rec->highest_psn = rec->next_psn;
	rec->since_ackreq = ack_request ? 0 : rec->since_ackreq + 1;
	if (ack_request)
		rec->ackreq_end = rec->next_psn;
}

/* So many new @packets have been sent, none with AckReq. */
static inline void rove_recovery_on_run(struct rove_recovery *rec, u32 packets)
{
	rec->next_psn += packets;
	rec->highest_psn += packets;
	rec->since_ackreq += packets;
}

/* The peer has everything before @psn. If that is past next_psn, the caller rewinds to it. */
static inline void rove_recovery_on_ack(struct rove_recovery *rec, u32 psn)
{
	rec->newly_acked += psn - rec->acked_psn;
	rec->acked_psn = psn;
	if (unlikely(rec->probes))
		rec->was_probed = true;
	rec->probes = 0;
	rec->probe_ns = 0;
	if (unlikely(rec->state != ROVE_RECOVERY_OPEN) && rove_psn_before(rec->repair_psn, psn))
		rec->repair_psn = psn;
}

#endif /* ROVE_REQUESTER_RECOVERY_H */
