// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "transport/sender.h"

void rove_sender_connect(struct rove_sender *sender, const struct rove_path *path, u32 local_qpn,
			 u32 remote_qpn)
{
	sender->flow.path = *path;
	sender->flow.connected = true;
	rove_flow_aim(&sender->flow, local_qpn, remote_qpn);
	rove_route_reset(&sender->flow.route);
	sender->trial = (struct rove_trial){};
}

static bool may_use_trains(struct rove_sender *sender, const struct rove_port *port,
			   enum rove_cargo cargo)
{
	enum rove_segmentation setting = READ_ONCE(port->segmentation);

	if (cargo == ROVE_CARGO_UNRELIABLE)
		return false;
	if (setting != ROVE_SEGMENTATION_AUTO)
		return setting == ROVE_SEGMENTATION_ON;
	if (unlikely(sender->trial.state == ROVE_TRIAL_FAILED) && cargo == ROVE_CARGO_NEW)
		rove_trial_reopen(&sender->trial, ktime_get_ns());
	return cargo != ROVE_CARGO_UNINSURED && sender->trial.state != ROVE_TRIAL_FAILED;
}

void rove_sender_open(struct rove_sender *sender, struct rove_port *port,
		      struct rove_train *train, enum rove_cargo cargo)
{
	rove_train_open(train, port, &sender->flow,
			may_use_trains(sender, port, cargo) ? ROVE_TRAIN_MAX_PACKETS : 1);
}

void rove_sender_close(struct rove_sender *sender, struct rove_train *train,
		       struct rove_turn *turn)
{
	bool trains_off = READ_ONCE(train->port->segmentation) == ROVE_SEGMENTATION_OFF;

	if (train->packets > 1)
		rove_trial_train_sent(&sender->trial, train->second_psn);
	/* Without a checksum, a lone packet would overtake a train that GRO is holding. */
	rove_train_close(train, rove_trial_under_way(&sender->trial) && !trains_off);
	rove_turn_charge(turn, train->packets, train->bytes);
}

/* The peer lacks the packets from @psn on. */
void rove_sender_lost(struct rove_sender *sender, struct rove_port *port, u32 psn)
{
	if (READ_ONCE(port->segmentation) == ROVE_SEGMENTATION_AUTO &&
	    rove_trial_lost(&sender->trial, psn, ktime_get_ns()))
		rove_count(port, ROVE_TRAIN_FALLBACKS);
}
