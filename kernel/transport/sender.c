// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "transport/qp.h"

void rove_sender_connect(struct rove_sender *sender, const struct rove_path *path, u32 local_qpn,
			 u32 remote_qpn)
{
	sender->flow.path = *path;
	sender->flow.connected = true;
	rove_flow_aim(&sender->flow, local_qpn, remote_qpn);
	rove_route_reset(&sender->flow.route);
	sender->trial = (struct rove_trial){};
	sender->throttle = (struct rove_throttle){};
}

static enum rove_segmentation segmentation(const struct rove_qp *qp)
{
	return READ_ONCE(qp->port->settings.segmentation);
}

static bool may_use_trains(struct rove_sender *sender, const struct rove_qp *qp,
			   enum rove_cargo cargo, u64 now_ns)
{
	enum rove_segmentation setting = segmentation(qp);

	if (cargo == ROVE_CARGO_UNRELIABLE)
		return false;
	if (setting != ROVE_SEGMENTATION_AUTO)
		return setting == ROVE_SEGMENTATION_ON;
	if (unlikely(sender->trial.state == ROVE_TRIAL_FAILED) && cargo == ROVE_CARGO_NEW)
		rove_trial_reopen(&sender->trial, now_ns);
	return cargo != ROVE_CARGO_UNINSURED && sender->trial.state != ROVE_TRIAL_FAILED;
}

/* All but an ACK need the turn's time. Return: false if nothing may be sent yet. */
bool rove_sender_open(struct rove_sender *sender, const struct rove_qp *qp,
		      struct rove_train *train, enum rove_cargo cargo, struct rove_turn *turn)
{
	u32 packets = 1;

	if (cargo != ROVE_CARGO_ACK) {
		packets = rove_throttle_admit(&sender->throttle, qp, &sender->flow, turn);
		if (unlikely(!packets))
			return false;
		if (!may_use_trains(sender, qp, cargo, turn->now_ns))
			packets = 1;
	}
	rove_train_open(train, &sender->flow, rove_qp_counters(qp),
			rove_class_of_connection(&qp->port->settings, &sender->flow.path), packets);
	train->throttled = cargo != ROVE_CARGO_ACK;
	return true;
}

void rove_sender_close(struct rove_sender *sender, const struct rove_qp *qp,
		       struct rove_train *train, struct rove_turn *turn)
{
	bool trains_off = segmentation(qp) == ROVE_SEGMENTATION_OFF;

	if (train->packets > 1)
		rove_trial_train_sent(&sender->trial, train->second_psn);
	/* Without a checksum, a lone packet would overtake a train that GRO is holding. */
	rove_train_close(train, rove_trial_under_way(&sender->trial) && !trains_off);
	rove_turn_charge(turn, train->packets, train->bytes);
	if (train->packets && train->throttled)
		rove_throttle_charge(&sender->throttle, qp, train, turn->now_ns);
}

/* A full queue of this host has dropped the latest train. */
void rove_sender_dropped(struct rove_sender *sender)
{
	rove_throttle_stall(&sender->throttle, ktime_get_ns());
	rove_trial_void(&sender->trial);
}

/* The peer lacks the packets from @psn on. */
void rove_sender_lost(struct rove_sender *sender, const struct rove_qp *qp, u32 psn)
{
	if (segmentation(qp) == ROVE_SEGMENTATION_AUTO &&
	    rove_trial_lost(&sender->trial, psn, ktime_get_ns()))
		rove_qp_count(qp, ROVE_TRAIN_FALLBACKS);
}
