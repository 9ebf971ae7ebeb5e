/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * One requester's share of its peer's window. While there is room, it just takes
 * what it needs. Once it finds none, it waits in line, and so do all that come after:
 *
 *	no room --> waiting --ACKs make room--> granted a turn, and woken --> sends
 *
 * Every turn is as many packets, so QPs get equal shares. A QP that has been idle
 * waits in a second line, which is served alternately, so that a lone request does
 * not stand behind a crowd.
 *
 * Each step of the requester's task calls rove_share_open() and rove_share_close(),
 * or else rove_share_leave(). Every function needs the requester's lock.
 */
#ifndef ROVE_CONN_SHARE_H
#define ROVE_CONN_SHARE_H

#include "conn/peer.h"
#include "sched/task.h"

/* After this long without an ACK, the window no longer says what the path can take. */
#define ROVE_PEER_IDLE_NS	NSEC_PER_SEC
#define ROVE_CROWD_QPS		8
#define ROVE_IDLE_SAMPLE_NS	(200 * NSEC_PER_USEC)

struct rove_share {
	struct rove_peer *peer;
	struct rove_task *task;
	u32 charged;		/* to the window, with the credit and without the grant */
	u32 credit;		/* what is left of its turn, */
	u64 credit_ns;		/* which begins at this time */
	bool in_line;		/* it is waiting, or has a grant that it has not seen */
	bool backlogged;	/* it has had to wait since it was last idle */

	/* Under the peer's lock. */
	struct list_head link;
	u32 grant;
	u64 grant_ns;
};

/* What a step has ended with. */
enum rove_share_need {
	ROVE_NEED_NOTHING,	/* no request is left */
	ROVE_NEED_LATER,	/* something other than the window holds it back */
	ROVE_NEED_SAME_TURN,	/* another step follows at once */
	ROVE_NEED_ROOM,
};

u32 rove_share_open_slow(struct rove_share *share, struct rove_step *step);
bool rove_share_close_slow(struct rove_share *share, u32 in_flight, u32 sent,
			   enum rove_share_need need, u64 now_ns);
void rove_share_leave(struct rove_share *share);
void rove_share_on_ack(struct rove_share *share, const struct rove_ack *ack, u32 in_flight,
		       u64 now_ns);
void rove_share_on_loss(struct rove_share *share, enum rove_loss loss, u64 now_ns);
void rove_share_on_mark(struct rove_share *share, u64 now_ns);

/* These read the peer without its lock. Racing CPUs may each overfill it by one train. */
static inline u32 rove_share_cwnd(const struct rove_share *share)
{
	return READ_ONCE(share->peer->cc.cwnd);
}

static inline u32 rove_share_room(const struct rove_share *share)
{
	u32 cwnd = rove_share_cwnd(share);

	return cwnd - min(READ_ONCE(share->peer->charged), cwnd);
}

/* Is somebody waiting for the ACKs of this QP's packets, or could they be? */
static inline bool rove_share_is_contended(const struct rove_share *share)
{
	return share->credit || READ_ONCE(share->peer->charged) != share->charged;
}

/*
 * The window alone controls a crowd's READ responses well. If their responder paced each QP
 * too, the window would take that for a queue, and leave the link idle.
 */
static inline bool rove_share_is_crowded(const struct rove_share *share)
{
	return READ_ONCE(share->peer->qps) >= ROVE_CROWD_QPS &&
	       READ_ONCE(share->peer->cc.ops) == &rove_delay_ops;
}

static inline u64 rove_share_silence_ns(const struct rove_share *share, u64 now_ns)
{
	return now_ns - min(READ_ONCE(share->peer->heard_ns), now_ns);
}

/* Timing every request would cost 2% of a small one, and an empty window needs few samples. */
static inline bool rove_share_wants_sample(const struct rove_share *share, u64 now_ns)
{
	const struct rove_peer *peer = share->peer;

	return READ_ONCE(peer->charged) || rove_share_cwnd(share) < ROVE_CWND_SLACK ||
	       now_ns - READ_ONCE(peer->sampled_ns) >= ROVE_IDLE_SAMPLE_NS;
}

/* Return: how many more packets may go now. */
static inline u32 rove_share_open(struct rove_share *share, struct rove_step *step)
{
	if (likely(!share->in_line && !share->credit && !READ_ONCE(share->peer->takes_turns) &&
		   rove_share_silence_ns(share, step->now_ns) < ROVE_PEER_IDLE_NS))
		return rove_share_room(share);
	return rove_share_open_slow(share, step);
}

/*
 * @sent packets have been taken out of that room, and @in_flight are now to be charged.
 * Return: whether its turn has come already, so that it should take another step.
 */
static inline bool rove_share_close(struct rove_share *share, u32 in_flight, u32 sent,
				    enum rove_share_need need, u64 now_ns)
{
	share->backlogged &= need != ROVE_NEED_NOTHING;
	if (in_flight == share->charged && need != ROVE_NEED_ROOM && !share->in_line &&
	    !share->credit)
		return false;
	return rove_share_close_slow(share, in_flight, sent, need, now_ns);
}

#endif /* ROVE_CONN_SHARE_H */
