/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Decides whether a connected QP's requester may send, and how much. gate.c has the rules. */
#ifndef ROVE_REQUESTER_GATE_H
#define ROVE_REQUESTER_GATE_H

#include "requester/state.h"

u32 rove_req_gate(struct rove_requester *req, u32 psns, bool is_repair, struct rove_step *step);
void rove_req_close_gate(struct rove_requester *req, enum rove_task_status status,
			 struct rove_step *step);

/* Call at the start of each step. */
static inline void rove_req_reset_gate(struct rove_requester *req)
{
	req->gate.hold = ROVE_HOLD_NONE;
	req->gate.granted = 0;
	req->gate.used = 0;
}

/* Return: how many more PSNs this step may send. */
static inline u32 rove_req_gate_left(const struct rove_requester *req)
{
	return req->gate.granted - min(req->gate.used, req->gate.granted);
}

/*
 * A responder need not acknowledge a packet without AckReq. Return: how many new packets may go
 * without it, before the one that must have it.
 */
static inline u32 rove_req_until_ackreq(const struct rove_requester *req)
{
	const struct rove_gate *gate = &req->gate;
	u32 until = gate->ackreq_every - min(req->rec.since_ackreq + 1, gate->ackreq_every);

	if (unlikely(gate->begins_with_ackreq) && !gate->used)
		return 0;
	if (gate->ends_with_ackreq || !rove_recovery_ack_due(&req->rec))
		return min(until, rove_req_gate_left(req) - 1);
	return until;
}

#endif /* ROVE_REQUESTER_GATE_H */
