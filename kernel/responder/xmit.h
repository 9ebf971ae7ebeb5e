/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The step of the responder's task, which sends responses, ACKs, NAKs and CNPs. */
#ifndef ROVE_RESPONDER_XMIT_H
#define ROVE_RESPONDER_XMIT_H

#include "responder/state.h"

rove_task_fn rove_resp_xmit;

#endif /* ROVE_RESPONDER_XMIT_H */
