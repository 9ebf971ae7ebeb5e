/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What a QP tells its owner: completions, flushes and asynchronous events. */
#ifndef ROVE_TRANSPORT_REPORT_H
#define ROVE_TRANSPORT_REPORT_H

#include "transport/qp.h"

#define ROVE_FLUSHES_A_STEP	64

/* With either lock held. */
bool rove_report_completion(struct rove_qp *qp, struct rove_cq *cq, struct rove_cqe *cqe,
			    bool solicited);
void rove_report_event(struct rove_qp *qp, enum ib_event_type type);
void rove_qp_fail(struct rove_qp *qp);
void rove_qp_fail_with_event(struct rove_qp *qp, enum ib_event_type type);

/* With the requester's lock held. */
void rove_complete_send(struct rove_qp *qp, enum ib_wc_status status);
void rove_fail_send(struct rove_qp *qp, enum ib_wc_status status);
enum rove_verdict rove_flush_sends(struct rove_qp *qp, struct rove_turn *turn);
void rove_report_if_drained(struct rove_qp *qp);

#endif /* ROVE_TRANSPORT_REPORT_H */
