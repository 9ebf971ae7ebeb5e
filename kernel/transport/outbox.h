/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The responder's engine: sends a CNP, then the pending replies, then the ACK or NAK. */
#ifndef ROVE_TRANSPORT_OUTBOX_H
#define ROVE_TRANSPORT_OUTBOX_H

#include "transport/engine.h"

enum rove_verdict rove_outbox_step(struct rove_engine *engine, struct rove_turn *turn);

#endif /* ROVE_TRANSPORT_OUTBOX_H */
