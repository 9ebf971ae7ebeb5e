/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Chooses between trains and single frames for one direction of a QP. */
#ifndef ROVE_TRANSPORT_SENDER_H
#define ROVE_TRANSPORT_SENDER_H

#include "net/train.h"
#include "proto/trial.h"
#include "transport/engine.h"

/* Under the lock of its direction. */
struct rove_sender {
	struct rove_flow flow;
	struct rove_trial trial;
};

/* What the next train is going to carry. */
enum rove_cargo {
	ROVE_CARGO_NEW,
	ROVE_CARGO_RESENT,
	/* Nothing would reveal or repair its loss, so there could be no fallback. */
	ROVE_CARGO_UNINSURED,
	ROVE_CARGO_UNRELIABLE,	/* never in trains, whatever the setting */
};

void rove_sender_connect(struct rove_sender *sender, const struct rove_path *path, u32 local_qpn,
			 u32 remote_qpn);
void rove_sender_open(struct rove_sender *sender, struct rove_port *port,
		      struct rove_train *train, enum rove_cargo cargo);
void rove_sender_close(struct rove_sender *sender, struct rove_train *train,
		       struct rove_turn *turn);
void rove_sender_lost(struct rove_sender *sender, struct rove_port *port, u32 psn);

#endif /* ROVE_TRANSPORT_SENDER_H */
