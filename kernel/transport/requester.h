/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A connected QP's requester: turns work requests into packets, as far as the window allows. */
#ifndef ROVE_TRANSPORT_REQUESTER_H
#define ROVE_TRANSPORT_REQUESTER_H

#include "transport/qp.h"

enum rove_verdict rove_requester_step(struct rove_engine *engine, struct rove_turn *turn);
void rove_requester_start(struct rove_qp *qp, u32 psn);

#endif /* ROVE_TRANSPORT_REQUESTER_H */
