/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Fetches, reads and completes work requests. */
#ifndef ROVE_REQUESTER_WQE_H
#define ROVE_REQUESTER_WQE_H

#include "requester/state.h"

struct rove_wqe *rove_req_fetch_wqe(struct rove_requester *req, struct rove_mem *mem,
				    enum rove_task_status *status);
enum rove_reason rove_wqe_add_run(struct rove_wqe *wqe, struct rove_mem *mem, u32 offset,
				  const struct rove_packet *pkt, u32 more,
				  struct rove_train *train);
void rove_req_complete_wqe(struct rove_requester *req, enum rove_reason reason);
void rove_req_fail_wqe(struct rove_requester *req, enum rove_reason reason);
enum rove_task_status rove_req_flush(struct rove_requester *req, struct rove_step *step);

static inline void rove_req_complete_datagrams(struct rove_requester *req)
{
	while (req->sq.retired != req->sending) {
		rove_req_complete_wqe(req, ROVE_OK);
		req->no_progress_ns = 0;
	}
}

/* The latest train of datagrams has not left, so the next step must not complete them. */
static inline void rove_req_take_back_datagrams(struct rove_requester *req)
{
	if (!rove_conn_can_send(req->conn))
		return;
	req->rec.next_psn -= req->sending - req->sq.retired;
	req->sending = req->sq.retired;
}

static inline void rove_req_push_completions(struct rove_requester *req)
{
	if (req->cqe_count)
		rove_conn_complete(req->conn, req->conn->send_cq, req->cqes, req->cqe_count, false);
	req->cqe_count = 0;
}

#endif /* ROVE_REQUESTER_WQE_H */
