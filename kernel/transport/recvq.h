/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Where a QP's receives come from and go to. All under RCU and the responder's lock. */
#ifndef ROVE_TRANSPORT_RECVQ_H
#define ROVE_TRANSPORT_RECVQ_H

#include "transport/qp.h"

struct rove_recv *rove_recvq_claim(struct rove_qp *qp);
bool rove_recvq_complete(struct rove_qp *qp, struct rove_cqe *cqe, const struct rove_packet *pkt);
void rove_recvq_fail(struct rove_qp *qp, enum ib_wc_status status);
enum rove_verdict rove_recvq_flush(struct rove_qp *qp, struct rove_turn *turn);
void rove_recvq_reset(struct rove_qp *qp);

#endif /* ROVE_TRANSPORT_RECVQ_H */
