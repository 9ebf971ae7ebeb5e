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
 *	                        |  |--NAK for the next hole--> NAK
 *	                        |  `--many holes close together--> REFILL
 *	                        `--ACK for the repair alone--> go back N
 *
 * REFILL goes back N too. But this peer NAKs each further hole as the resent packets reach it,
 * and those NAKs need no answer. The state ends when all that was in flight is acknowledged.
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
	ROVE_RECOVERY_REFILL,
	ROVE_RECOVERY_READ_GAP,
	ROVE_RECOVERY_PROBE,
	ROVE_RECOVERY_PROBE_ACKED,
};

enum rove_nak_action {
	ROVE_NAK_KNOWN,		/* that packet is part of the repair under way */
	ROVE_NAK_REPAIR,
	ROVE_NAK_REPAIR_BURST,	/* the third hole or more, each close to the last */
	ROVE_NAK_GO_BACK,	/* so many that a round trip for each would take too long */
};

/* What the answer to a repair or a probe has shown. */
enum rove_repair_result {
	ROVE_REPAIR_NOTHING_NEW,
	ROVE_REPAIR_TAIL_LOSS,	/* the packet that was probed had been the last, and was missing */
	ROVE_REPAIR_GO_BACK,	/* the peer has dropped all that came after the hole */
};

#define ROVE_TIMED_PACKETS	8

struct rove_timed_packet {
	u64 sent_ns;
	u32 psn;
	bool is_resent;
};

/* The latest retransmission of one packet. A second answer to it shows that it was spurious. */
struct rove_undo {
	u32 psn;
	bool is_valid;
	bool was_probe;
};

struct rove_recovery {
	u32 acked_psn;		/* the oldest that is not acknowledged */
	u32 next_psn;
	u32 highest_psn;	/* one past the last ever sent */
	u32 ackreq_end;		/* one past the last packet that had AckReq */
	u32 since_ackreq;	/* packets sent after that one */

	/* A ring of the packets that are being timed. Its indices run freely. */
	struct rove_timed_packet timed[ROVE_TIMED_PACKETS];
	u32 timed_head;
	u32 timed_tail;
	struct rove_rtt rtt;
	u32 newly_acked;	/* packets, which the caller has yet to count */
	bool was_probed;	/* a probe has been answered since the last sample was taken */

	enum rove_recovery_state state;
	u32 repair_psn;		/* the next to resend, up to repair_end */
	u32 repair_end;
	u32 repair_len;
	u32 suspect_end;	/* if the repair's ACK stops before this, more has been lost */
	u32 arrived_end;	/* in state NAK: all before this have arrived, or are lost */
	u8 close_holes;		/* in a row, each close to the one before */
	bool peer_queues_ooo;	/* the last repair showed that the peer keeps later packets */
	u8 probes;		/* since the last progress */
	u64 loss_ns;		/* of the latest loss; 0 once that is long ago */
	u32 probed_rtt_ns;	/* of the latest packet that was acknowledged after a probe */
	u8 probed_samples;	/* in a row, which have not been added to rtt */
	u32 slow_ack_ns;	/* the longest of those whose probe proved spurious */
	struct rove_undo undo;
};

void rove_recovery_init(struct rove_recovery *rec, u32 psn);
void rove_recovery_rewind(struct rove_recovery *rec, u32 psn);
void rove_recovery_start_refill(struct rove_recovery *rec);
void rove_recovery_start_repair(struct rove_recovery *rec, enum rove_recovery_state state,
				u32 psns);
void rove_recovery_on_resent(struct rove_recovery *rec, u32 psns, bool ends_repair, u64 now_ns);
enum rove_nak_action rove_recovery_on_nak(struct rove_recovery *rec, bool progressed);
enum rove_repair_result rove_recovery_on_response(struct rove_recovery *rec);
bool rove_recovery_on_probe_timer(struct rove_recovery *rec);
struct rove_ack rove_recovery_take_sample(struct rove_recovery *rec, u64 now_ns);
bool rove_recovery_was_spurious(struct rove_recovery *rec, u32 psn);
u64 rove_recovery_probe_timeout(struct rove_recovery *rec, u32 peer_rtt_ns, u32 reorder_ns,
				u64 now_ns);
u32 rove_recovery_pipe_in_repair(const struct rove_recovery *rec, u32 cwnd);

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
static inline u32 rove_recovery_pipe(const struct rove_recovery *rec, u32 cwnd)
{
	if (unlikely(rec->state == ROVE_RECOVERY_NAK) && rec->peer_queues_ooo)
		return rove_recovery_pipe_in_repair(rec, cwnd);
	return rove_recovery_in_flight(rec);
}

/* May the peer be dropping all that comes after a hole? */
static inline bool rove_recovery_may_go_back(const struct rove_recovery *rec)
{
	return rec->state == ROVE_RECOVERY_NAK && !rec->peer_queues_ooo;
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
static inline bool rove_recovery_should_time(const struct rove_recovery *rec, u32 cwnd)
{
	u32 newest_psn = rec->timed[(rec->timed_tail - 1) % ROVE_TIMED_PACKETS].psn;
	u32 count = rec->timed_tail - rec->timed_head;

	if (count && (rec->next_psn - newest_psn < cwnd / ROVE_TIMED_PACKETS ||
		      count == ROVE_TIMED_PACKETS))
		return false;
	return rec->state == ROVE_RECOVERY_OPEN;
}

/* The run at next_psn, which takes @psns, has been sent. Only a lone packet has AckReq. */
static inline void rove_recovery_on_sent(struct rove_recovery *rec, u32 psns, bool ack_request)
{
	bool is_new = rec->next_psn == rec->highest_psn;

	rec->next_psn += psns;
	if (is_new)
		rec->highest_psn = rec->next_psn;
	rec->since_ackreq = ack_request ? 0 : rec->since_ackreq + psns;
	if (ack_request)
		rec->ackreq_end = rec->next_psn;
}

/* The peer has everything before @psn. If that is past next_psn, the caller rewinds to it. */
static inline void rove_recovery_on_ack(struct rove_recovery *rec, u32 psn)
{
	rec->newly_acked += psn - rec->acked_psn;
	rec->acked_psn = psn;
	if (unlikely(rec->probes))
		rec->was_probed = true;
	rec->probes = 0;
	if (unlikely(rec->state != ROVE_RECOVERY_OPEN) && rove_psn_before(rec->repair_psn, psn))
		rec->repair_psn = psn;
}

#endif /* ROVE_REQUESTER_RECOVERY_H */
