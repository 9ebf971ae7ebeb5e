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

struct rove_recovery {
	u32 acked_psn;		/* the oldest that is not acknowledged */
	u32 next_psn;
	u32 highest_psn;	/* one past the last ever sent */
	u32 ackreq_end;		/* one past the last packet that had AckReq */
	u32 since_ackreq;	/* packets sent after that one */
	struct rove_cc *cc;

	/* One packet at a time is timed, for the RTT. */
	u32 timed_psn;
	bool timed_is_resent;	/* so its ACK may be for the first copy */
	u64 timed_ns;		/* when it was sent; 0 if none is being timed */

	enum rove_recovery_state state;
	u32 repair_psn;		/* the next to resend, up to repair_end */
	u32 repair_end;
	u32 repair_len;
	u32 suspect_end;	/* if the repair's ACK stops before this, more has been lost */
	u32 cwnd_cut_psn;	/* congestion control has been told of a loss before this */
	bool peer_queues_ooo;	/* the last repair showed that the peer keeps later packets */
	u8 probes;		/* since the last progress */
	u64 probe_ns;		/* when the next is due; 0 while the timer is not running */
	u64 loss_ns;		/* the time of the latest loss that was certain */
};

void rove_recovery_init(struct rove_recovery *rec, u32 psn, struct rove_cc *cc);
void rove_recovery_rewind(struct rove_recovery *rec, u32 psn);
void rove_recovery_on_loss(struct rove_recovery *rec, enum rove_loss loss, u64 now_ns);
void rove_recovery_start_repair(struct rove_recovery *rec, enum rove_recovery_state state,
				u32 psns);
void rove_recovery_on_resent(struct rove_recovery *rec, u32 psns, bool ends_repair, u64 now_ns);
bool rove_recovery_on_nak(struct rove_recovery *rec, bool progressed, u64 now_ns);
bool rove_recovery_on_response(struct rove_recovery *rec);
bool rove_recovery_on_probe_timer(struct rove_recovery *rec);
void rove_recovery_sample_rtt(struct rove_recovery *rec, u64 now_ns);
u64 rove_recovery_probe_time(struct rove_recovery *rec, u64 now_ns);

static inline u32 rove_recovery_in_flight(const struct rove_recovery *rec)
{
	return rec->next_psn - rec->acked_psn;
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

/* Is repair_psn to be resent, before anything else? */
static inline bool rove_recovery_repair_due(const struct rove_recovery *rec)
{
	return rove_recovery_in_repair(rec) && rove_psn_before(rec->repair_psn, rec->repair_end);
}

/* Has the packet that is being timed been acknowledged? */
static inline bool rove_recovery_has_rtt_sample(const struct rove_recovery *rec)
{
	return rec->timed_ns && rove_psn_before(rec->timed_psn, rec->acked_psn);
}

static inline bool rove_recovery_may_send(const struct rove_recovery *rec, u32 psns)
{
	/* This peer may be dropping all that comes after the hole. */
	if (unlikely(rec->state == ROVE_RECOVERY_NAK) && !rec->peer_queues_ooo)
		return false;
	/* If no ACK is due, nothing would ever open the window, so one packet may exceed it. */
	return rove_recovery_in_flight(rec) + psns <= rec->cc->cwnd || !rove_recovery_ack_due(rec);
}

/*
 * A responder need not acknowledge a packet without AckReq. So it is set about
 * four times in a window, and on the packet that fills the window if no other
 * in flight has it.
 */
static inline bool rove_recovery_needs_ackreq(const struct rove_recovery *rec)
{
	u32 cwnd = rec->cc->cwnd;

	return rec->since_ackreq + 1 >= max(cwnd / 4, min(cwnd / 2, ROVE_CWND_MIN)) ||
	       (rove_recovery_in_flight(rec) + 1 >= cwnd && !rove_recovery_ack_due(rec));
}

/* The packet at next_psn, which takes @psns, has been sent. */
static inline void rove_recovery_on_sent(struct rove_recovery *rec, u32 psns, bool ack_request,
					 u64 now_ns)
{
	bool is_new = rec->next_psn == rec->highest_psn;

	if (ack_request && !rec->timed_ns) {
		rec->timed_psn = rec->next_psn;
		rec->timed_ns = now_ns;
		rec->timed_is_resent = !is_new;
	}
	rec->next_psn += psns;
	if (is_new)
		rec->highest_psn = rec->next_psn;
	rec->since_ackreq = ack_request ? 0 : rec->since_ackreq + 1;
	if (ack_request)
		rec->ackreq_end = rec->next_psn;
}

/* The peer has everything before @psn. If that is past next_psn, the caller rewinds to it. */
static inline void rove_recovery_on_ack(struct rove_recovery *rec, u32 psn)
{
	rec->cc->ops->on_ack(rec->cc, psn - rec->acked_psn);
	rec->acked_psn = psn;
	rec->probes = 0;
	rec->probe_ns = 0;
	if (unlikely(rec->state != ROVE_RECOVERY_OPEN) && rove_psn_before(rec->repair_psn, psn))
		rec->repair_psn = psn;
}

#endif /* ROVE_REQUESTER_RECOVERY_H */
