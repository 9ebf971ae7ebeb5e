/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Opens, fills and closes a train of a UD QP that is in RTS or SQD. */
#ifndef ROVE_REQUESTER_UD_H
#define ROVE_REQUESTER_UD_H

#include "requester/state.h"

enum rove_task_status rove_req_build_datagram(struct rove_requester *req, struct rove_mem *mem,
					      struct rove_train *train, struct rove_step *step);

#endif /* ROVE_REQUESTER_UD_H */
