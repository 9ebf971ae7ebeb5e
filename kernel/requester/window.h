/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A reliable QP's part in its peer's window. Each step opens the window, and then closes it. */
#ifndef ROVE_REQUESTER_WINDOW_H
#define ROVE_REQUESTER_WINDOW_H

#include "requester/state.h"

void rove_req_start_window(struct rove_requester *req);
void rove_req_report_acks(struct rove_requester *req, u64 now_ns);
void rove_req_report_loss(struct rove_requester *req, enum rove_loss loss, u64 now_ns);
void rove_req_idle_window(struct rove_requester *req, u64 now_ns);
u32 rove_req_max_span(const struct rove_requester *req);
void rove_req_open_window(struct rove_requester *req, u32 quota, struct rove_step *step);
enum rove_task_status rove_req_close_window(struct rove_requester *req, u32 sent,
					    enum rove_task_status status, struct rove_step *step);

#endif /* ROVE_REQUESTER_WINDOW_H */
