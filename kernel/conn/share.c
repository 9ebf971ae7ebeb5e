// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/ktime.h>

#include "conn/share.h"
#include "conn/trace.h"

/* As many as a train can have. */
#define MAX_TURN	64U
#define EPOCH_SECONDS	2

static u32 peer_target_ns(const struct rove_peer *peer)
{
	u32 target_us = READ_ONCE(peer->port->settings.cc.delay_target_us);

	return target_us == ROVE_AUTO ? peer->auto_target_ns : target_us * NSEC_PER_USEC;
}

/* The time of day is the one thing that hosts agree on without talking. */
static struct rove_cc_env peer_cc_env(const struct rove_peer *peer, u64 now_ns)
{
	return (struct rove_cc_env){
		.now_ns = now_ns,
		.target_ns = peer_target_ns(peer),
		.epoch = (u32)ktime_get_real_seconds() / EPOCH_SECONDS,
	};
}

/* A quarter of the window, so that it keeps moving. If paced, no more than makes a short queue. */
static u32 peer_turn(const struct rove_peer *peer)
{
	u32 turn = min(peer->cc.cwnd / 4, MAX_TURN);

	if (peer->cc.gap_ns)
		turn = min(turn, peer_target_ns(peer) / 2 / peer->cc.gap_ns);
	return max(turn, 1U);
}

/*
 * Return: when these packets may go. The time that a late timer loses is made up for.
 * With nothing in flight, up to an initial window goes at once.
 */
static u64 peer_pace(struct rove_peer *peer, u32 packets, u64 now_ns)
{
	u64 saved_ns = peer_target_ns(peer) / 4;
	u64 start_ns;

	if (!peer->cc.gap_ns)
		return 0;
	if (!peer->charged)
		saved_ns = (u64)(min(peer->cc.cwnd, ROVE_CWND_INITIAL) - 1) * peer->cc.gap_ns;
	start_ns = max(peer->next_ns, now_ns - min(saved_ns, now_ns));
	peer->next_ns = start_ns + (u64)packets * peer->cc.gap_ns;
	return start_ns;
}

static struct list_head *peer_next_line(struct rove_peer *peer)
{
	if (list_empty(&peer->waiting))
		return list_empty(&peer->urgent) ? NULL : &peer->urgent;
	return list_empty(&peer->urgent) || peer->urgent_went_last ? &peer->waiting : &peer->urgent;
}

/* Grants turns for as long as there is room. The task of @awake is running, if there is one. */
static noinline void peer_grant_turns(struct rove_peer *peer, const struct rove_share *awake,
				      u64 now_ns)
{
	u32 turn = peer_turn(peer);
	struct list_head *line;

	while ((line = peer_next_line(peer)) && peer->charged + turn <= peer->cc.cwnd) {
		struct rove_share *share = list_first_entry(line, struct rove_share, link);

		list_del(&share->link);
		share->grant = turn;
		share->grant_ns = peer_pace(peer, turn, now_ns);
		WRITE_ONCE(peer->charged, peer->charged + turn);
		peer->urgent_went_last = line == &peer->urgent;
		if (share != awake)
			rove_task_schedule(share->task, false);
	}
	WRITE_ONCE(peer->takes_turns, line || peer->cc.gap_ns);
}

/* Call whenever the window, or what is charged to it, may have changed. */
static void peer_use_room(struct rove_peer *peer, const struct rove_share *awake, u64 now_ns)
{
	if (unlikely(peer->takes_turns || peer->cc.gap_ns))
		peer_grant_turns(peer, awake, now_ns);
}

static void share_charge(struct rove_share *share, u32 in_flight)
{
	struct rove_peer *peer = share->peer;

	WRITE_ONCE(peer->charged, peer->charged - share->charged + in_flight + share->credit);
	share->charged = in_flight + share->credit;
}

/* The grant has been charged to the peer already. */
static void share_take_grant(struct rove_share *share)
{
	if (!share->grant)
		return;
	share->credit = share->grant;
	share->credit_ns = share->grant_ns;
	share->charged += share->grant;
	share->grant = 0;
	share->in_line = false;
}

/* Gives up its place in line, or what is left of its turn. share_charge() must follow. */
static void share_step_aside(struct rove_share *share)
{
	struct rove_peer *peer = share->peer;

	share_take_grant(share);
	if (share->in_line)
		list_del(&share->link);
	peer->next_ns -= min((u64)share->credit * peer->cc.gap_ns, peer->next_ns);
	share->in_line = false;
	share->credit = 0;
}

u32 rove_share_open_slow(struct rove_share *share, struct rove_step *step)
{
	struct rove_peer *peer = share->peer;
	u32 room = 0;

	spin_lock(&peer->lock);
	if (!peer->charged && peer->cc.cwnd > ROVE_CWND_SLACK &&
	    rove_share_silence_ns(share, step->now_ns) >= ROVE_PEER_IDLE_NS)
		rove_cc_start(&peer->cc, peer->cc.ops);
	share_take_grant(share);
	if (share->credit && step->now_ns < share->credit_ns)
		rove_step_wake_by(step, share->credit_ns);
	else if (share->credit || peer->takes_turns)
		room = share->credit;
	else
		room = rove_share_room(share);
	spin_unlock(&peer->lock);
	return room;
}

static noinline void share_end_turn(struct rove_share *share, u32 sent, enum rove_share_need need,
				    u64 now_ns)
{
	struct rove_peer *peer = share->peer;

	/* A READ may ask for more than the turn. */
	if (share->credit && sent > share->credit)
		peer_pace(peer, sent - share->credit, now_ns);
	share->credit -= min(sent, share->credit);
	if (need < ROVE_NEED_SAME_TURN)
		share_step_aside(share);
	if (need != ROVE_NEED_ROOM || share->credit || share->in_line)
		return;

	list_add_tail(&share->link, share->backlogged || sent ? &peer->waiting : &peer->urgent);
	share->in_line = true;
	share->backlogged = true;
	WRITE_ONCE(peer->takes_turns, true);
}

bool rove_share_close_slow(struct rove_share *share, u32 in_flight, u32 sent,
			   enum rove_share_need need, u64 now_ns)
{
	struct rove_peer *peer = share->peer;
	bool granted = false;

	spin_lock(&peer->lock);
	if (unlikely(share->credit || share->in_line || need == ROVE_NEED_ROOM))
		share_end_turn(share, sent, need, now_ns);
	share_charge(share, in_flight);
	if (unlikely(peer->takes_turns)) {
		peer_grant_turns(peer, share, now_ns);
		granted = share->grant;
	}
	if (sent)
		peer->cc.used = max(peer->cc.used, peer->charged);
	spin_unlock(&peer->lock);
	return granted;
}

/* The requester has stopped, for a while or for good, so others must not wait for its ACKs. */
void rove_share_leave(struct rove_share *share)
{
	if (!share->charged && !share->in_line)
		return;
	spin_lock(&share->peer->lock);
	share_step_aside(share);
	share_charge(share, 0);
	peer_use_room(share->peer, NULL, ktime_get_ns());
	spin_unlock(&share->peer->lock);
}

/* A step of the task must follow, as this may grant it a turn without waking it. */
void rove_share_on_ack(struct rove_share *share, const struct rove_ack *ack, u32 in_flight,
		       u64 now_ns)
{
	struct rove_peer *peer = share->peer;
	const struct rove_cc_ops *ops = rove_cc_chosen(&peer->port->settings.cc);
	struct rove_cc_env env = peer_cc_env(peer, now_ns);

	spin_lock(&peer->lock);
	if (unlikely(peer->cc.ops != ops))
		rove_cc_start(&peer->cc, ops);
	if (ack->rtt_ns) {
		rove_rtt_add(&peer->cc.rtt, ack);
		WRITE_ONCE(peer->sampled_ns, now_ns);
	}
	peer->cc.used = max(peer->cc.used, peer->charged);
	ops->on_ack(&peer->cc, &env, ack);
	trace_rove_window(&peer->path, &peer->cc);
	WRITE_ONCE(peer->heard_ns, now_ns);
	share_charge(share, in_flight);
	peer_use_room(peer, share, now_ns);
	spin_unlock(&peer->lock);
}

void rove_share_on_loss(struct rove_share *share, enum rove_loss loss, u64 now_ns)
{
	struct rove_peer *peer = share->peer;
	struct rove_cc_env env = peer_cc_env(peer, now_ns);

	spin_lock(&peer->lock);
	peer->cc.ops->on_loss(&peer->cc, &env, loss);
	trace_rove_window(&peer->path, &peer->cc);
	peer_use_room(peer, NULL, now_ns);
	spin_unlock(&peer->lock);
}

void rove_share_on_mark(struct rove_share *share, u64 now_ns)
{
	struct rove_peer *peer = share->peer;
	struct rove_cc_env env = peer_cc_env(peer, now_ns);

	spin_lock(&peer->lock);
	peer->cc.ops->on_mark(&peer->cc, &env);
	trace_rove_window(&peer->path, &peer->cc);
	peer_use_room(peer, NULL, now_ns);
	spin_unlock(&peer->lock);
}
