// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The code under test, built against the fakes. */
#include "fakes.h"

#include "cc/aimd.c"
#include "cc/algorithms.c"
#include "conn/conn.c"
#include "conn/cwnd.c"
#include "conn/ooo.c"
#include "conn/sender.c"
#include "diag/reason.c"
#include "object/rq.c"
#include "object/settings.c"
#include "object/sq.c"
#include "requester/congestion.c"
#include "requester/gate.c"
#include "requester/input.c"
#include "requester/recovery.c"
#include "requester/requester.c"
#include "requester/retransmit.c"
#include "requester/timers.c"
#include "requester/wqe.c"
#include "requester/xmit.c"
#include "responder/execute.c"
#include "responder/input.c"
#include "responder/recvq.c"
#include "responder/replies.c"
#include "responder/responder.c"
#include "responder/xmit.c"

/* The simulated QPs are RC. */
enum rove_task_status rove_req_build_datagram(struct rove_requester *req, struct rove_mem *mem,
					      struct rove_train *train, struct rove_step *step)
{
	return ROVE_TASK_IDLE;
}

void rove_resp_rcv_datagram(struct rove_responder *resp, struct rove_mem *mem, struct rove_rx *rx,
			    const struct rove_packet *pkt)
{
}

bool rove_resp_try_datagram(struct rove_responder *resp, struct rove_mem *mem, struct rove_rx *rx,
			    const struct rove_packet *pkt, const struct rove_origin *origin)
{
	return true;
}
