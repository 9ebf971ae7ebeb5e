/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Takes and completes receive work requests. */
#ifndef ROVE_RESPONDER_RECVQ_H
#define ROVE_RESPONDER_RECVQ_H

#include "responder/state.h"

enum rove_reason rove_resp_take_recv(struct rove_responder *resp, u32 len);
void rove_resp_watch_recv(struct rove_responder *resp);
enum rove_reason rove_resp_complete_recv(struct rove_responder *resp, struct rove_cqe *cqe,
					 const struct rove_packet *pkt);
void rove_resp_fail_recv(struct rove_responder *resp, enum rove_reason reason);
bool rove_resp_fail_on_bad_recv(struct rove_responder *resp);
enum rove_task_status rove_resp_flush(struct rove_responder *resp, struct rove_step *step);

/* Return: the oldest receive request, which stays the same until it is completed; or NULL. */
static inline struct rove_recv *rove_resp_get_recv(struct rove_responder *resp)
{
	return resp->has_recv || !rove_resp_take_recv(resp, 0) ? resp->recv : NULL;
}

#endif /* ROVE_RESPONDER_RECVQ_H */
