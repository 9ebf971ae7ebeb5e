/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Checks a request packet, and does what it asks. */
#ifndef ROVE_RESPONDER_EXECUTE_H
#define ROVE_RESPONDER_EXECUTE_H

#include "responder/state.h"

enum rove_reason rove_resp_execute(struct rove_responder *resp, struct rove_mem *mem,
				   struct rove_rx *rx, const struct rove_packet *pkt);

#endif /* ROVE_RESPONDER_EXECUTE_H */
