/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Chooses the length of the next train for one direction of a QP: none, one frame, or more. */
#ifndef ROVE_TRANSPORT_SENDER_H
#define ROVE_TRANSPORT_SENDER_H

#include "proto/trial.h"
#include "transport/throttle.h"

/* Under the lock of its direction. */
struct rove_sender {
	struct rove_flow flow;
	struct rove_trial trial;
	struct rove_throttle throttle;
};

/* What the next train is going to carry. */
enum rove_cargo {
	ROVE_CARGO_NEW,
	ROVE_CARGO_RESENT,
	/* Nothing would reveal or repair its loss, so there could be no fallback. */
	ROVE_CARGO_UNINSURED,
	ROVE_CARGO_UNRELIABLE,	/* never in trains, whatever the setting */
	ROVE_CARGO_ACK,		/* alone, and never held back */
};

void rove_sender_connect(struct rove_sender *sender, const struct rove_path *path, u32 local_qpn,
			 u32 remote_qpn);
bool rove_sender_open(struct rove_sender *sender, const struct rove_qp *qp,
		      struct rove_train *train, enum rove_cargo cargo, struct rove_turn *turn);
void rove_sender_close(struct rove_sender *sender, const struct rove_qp *qp,
		       struct rove_train *train, struct rove_turn *turn);
void rove_sender_dropped(struct rove_sender *sender);
void rove_sender_lost(struct rove_sender *sender, const struct rove_qp *qp, u32 psn);

#endif /* ROVE_TRANSPORT_SENDER_H */
