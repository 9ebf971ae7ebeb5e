/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What a reliable requester does about loss, and what that costs it. Under its lock. */
#ifndef ROVE_TRANSPORT_RESEND_H
#define ROVE_TRANSPORT_RESEND_H

#include "transport/qp.h"

void rove_resend_seek(struct rove_qp *qp, u32 psn);
void rove_resend_all(struct rove_qp *qp, u32 reason);
void rove_resend_all_at_a_cost(struct rove_qp *qp);

void rove_resend_on_nak(struct rove_qp *qp, bool progressed);
void rove_resend_on_rnr(struct rove_qp *qp, u8 timer);
void rove_resend_on_stray(struct rove_qp *qp, u32 psn, bool is_data, bool kept);
void rove_resend_next_gap(struct rove_qp *qp);
void rove_resend_on_silence(struct rove_qp *qp);
void rove_resend_on_timeout(struct rove_qp *qp);
void rove_resend_on_local_drop(struct rove_qp *qp, u32 psn);

/* At the start, and at every sign of progress. */
static inline void rove_resend_reload(struct rove_qp *qp)
{
	struct rove_requester *req = &qp->req;

	req->retries_left = qp->retry_count;
	req->rnr_retries_left = qp->rnr_retry;
	req->ack_deadline_ns = 0;
	req->rnr_deadline_ns = 0;
	req->rnr_probing = false;
	req->reads.gone_back = false;
}

#endif /* ROVE_TRANSPORT_RESEND_H */
