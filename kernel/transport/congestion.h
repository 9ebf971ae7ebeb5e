/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A connected QP as DCQCN's two ends: it answers marks with CNPs, and obeys its peer's. */
#ifndef ROVE_TRANSPORT_CONGESTION_H
#define ROVE_TRANSPORT_CONGESTION_H

#include "transport/qp.h"

struct rove_congestion_state {
	struct rove_pace requests;
	struct rove_pace responses;
	u32 window;
	u32 rtt_ns;
};

/* With the responder's lock held. */
void rove_congestion_on_mark(struct rove_qp *qp, u8 traffic_class);
bool rove_congestion_load_cnp(struct rove_qp *qp, struct rove_train *train,
			      struct rove_turn *turn);

/* With both locks held. */
bool rove_congestion_on_cnp(struct rove_qp *qp);

bool rove_congestion_query(struct rove_qp *qp, struct rove_congestion_state *state);

#endif /* ROVE_TRANSPORT_CONGESTION_H */
