/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Hands the trains of one direction of a QP to the network. rove_sender_quota() says how many
 * packets may leave now, which two things limit:
 *
 *  - DCQCN's rate, once this direction has been sent a CNP;
 *  - this host's own queues, while they hold too many of the QP's skbs, or drop them.
 *
 * The GSO probe decides whether their train goes down the stack whole, or frame by frame.
 *
 * The requester and the responder have one sender each, under their own lock. They may use its
 * flow and tell its GSO probe of ACKs, but only the functions here touch the other fields.
 */
#ifndef ROVE_CONN_SENDER_H
#define ROVE_CONN_SENDER_H

#include "cc/pacer.h"
#include "conn/conn.h"
#include "net/tsq.h"
#include "net/train.h"
#include "proto/gso_probe.h"

struct rove_sender {
	const struct rove_conn *conn;
	struct rove_flow flow;
	struct rove_tsq tsq;
	struct rove_gso_probe gso;
	struct rove_cc cc;
	struct rove_rate_meter meter;
	u64 evidence_ns;	/* when to tell UC and UD of the GSO probe again, */
	u8 evidence;		/* unless it has proven more than this */
	u64 next_ns;		/* send nothing before this time */
	u64 stalled_ns;		/* since when this host's queues have been dropping, or 0 */
	bool stalled_again;	/* they have dropped the last train */
	bool after_loss;	/* so the next packet goes alone, and minds the next hop */
	bool of_responder;
};

/* What the next train is going to carry. */
enum rove_xmit_kind {
	ROVE_XMIT_RELIABLE,
	/* The QP does not retry, so it could not survive a GSO probe that fails. */
	ROVE_XMIT_NO_RETRY,
	ROVE_XMIT_UNRELIABLE,	/* nothing would show that its trains are lost */
	ROVE_XMIT_ACK,		/* a single packet, which is never held back */
};

void rove_sender_init(struct rove_sender *sender, const struct rove_conn *conn,
		      struct rove_task *task, bool of_responder);
void rove_sender_connect(struct rove_sender *sender);
void rove_sender_release(struct rove_sender *sender);

u32 rove_sender_quota_slow(struct rove_sender *sender, struct rove_step *step);
bool rove_sender_must_wait(const struct rove_sender *sender, struct rove_step *step);
u32 rove_sender_unreliable_quota(const struct rove_sender *sender, u32 packet_len);
void rove_sender_open(struct rove_sender *sender, struct rove_train *train,
		      enum rove_xmit_kind kind, u64 now_ns);
void rove_sender_close(struct rove_sender *sender, struct rove_train *train,
		       struct rove_step *step);

bool rove_sender_on_local_drop(struct rove_sender *sender);
void rove_sender_on_loss(struct rove_sender *sender, u32 psn);
void rove_sender_on_silence(struct rove_sender *sender, u32 psn);
void rove_sender_repath(struct rove_sender *sender);
void rove_sender_on_cnp(struct rove_sender *sender, u64 now_ns);
void rove_sender_query(const struct rove_sender *sender, struct rove_dcqcn *info);

/* Return: how many packets may go now. If none may, the task is going to be woken. */
static inline u32 rove_sender_quota(struct rove_sender *sender, struct rove_step *step)
{
	if (likely(!sender->cc.rate && !sender->stalled_ns && rove_tsq_is_open(&sender->tsq)))
		return ROVE_MAX_IN_FLIGHT;
	return rove_sender_quota_slow(sender, step);
}

/*
 * GRO does not merge a packet that has no UDP checksum. So without one, a
 * single packet would overtake a train that the peer's GRO is still holding.
 */
static inline bool rove_sender_needs_checksum(const struct rove_sender *sender)
{
	return sender->gso.in_use &&
	       READ_ONCE(sender->conn->port->settings.segmentation) != ROVE_SEGMENTATION_OFF;
}

/* Is it this host's own queues that hold it back? */
static inline bool rove_sender_is_stalled(const struct rove_sender *sender)
{
	return sender->stalled_ns || sender->tsq.full_ns;
}

static inline bool rove_sender_is_paced(const struct rove_sender *sender)
{
	return sender->cc.rate;
}

/* The peer has sent a request again, so the last answer may not have reached it. */
static inline void rove_sender_on_duplicate(struct rove_sender *sender)
{
	sender->after_loss = true;
}

static inline bool rove_sender_is_idle(const struct rove_sender *sender, u64 now_ns)
{
	return rove_rate_meter_is_idle(&sender->meter, now_ns);
}

#endif /* ROVE_CONN_SENDER_H */
