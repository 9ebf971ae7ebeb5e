/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The QP state machine, as ibv_modify_qp() drives it and ibv_query_qp() sees it. */
#ifndef ROVE_TRANSPORT_MODIFY_H
#define ROVE_TRANSPORT_MODIFY_H

#include "transport/qp.h"

int rove_qp_modify(struct rove_qp *qp, const struct ib_qp_attr *attr, int mask);
void rove_qp_query(struct rove_qp *qp, struct ib_qp_attr *attr);

#endif /* ROVE_TRANSPORT_MODIFY_H */
