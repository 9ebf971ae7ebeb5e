/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Copies of the request packets that wait behind a hole. Under the responder's lock. */
#ifndef ROVE_TRANSPORT_HOLD_H
#define ROVE_TRANSPORT_HOLD_H

#include "net/rx.h"
#include "transport/qp.h"

struct rove_held_packet {
	struct rove_held held;
	struct rove_packet pkt;
	u8 *payload;
};

void rove_hold_keep(struct rove_qp *qp, struct rove_rx *rx, const struct rove_packet *pkt, u32 psn);
struct rove_held_packet *rove_hold_next(struct rove_qp *qp);
void rove_hold_free(struct rove_qp *qp, struct rove_held_packet *packet);
void rove_hold_close(struct rove_qp *qp);
void rove_hold_watch(struct rove_qp *qp, struct rove_turn *turn);

static inline bool rove_hold_is_empty(const struct rove_responder *resp)
{
	return list_empty(&resp->seq.held);
}

#endif /* ROVE_TRANSPORT_HOLD_H */
