/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Holds one direction of a QP back: to DCQCN's rate, and while this host's queues are full. */
#ifndef ROVE_TRANSPORT_THROTTLE_H
#define ROVE_TRANSPORT_THROTTLE_H

#include <linux/sizes.h>

#include "net/train.h"
#include "proto/dcqcn.h"
#include "proto/pacer.h"
#include "transport/engine.h"

/* Of a QP's skbs in qdiscs and transmit rings, as the kernel counts their memory. */
#define ROVE_QUEUED_MAX		SZ_256K
/* Ethernet, IPv4 and UDP, which a rate includes. */
#define ROVE_FRAMING_LEN	46

struct rove_qp;

/* All zeros holds nothing back. Under the lock of its direction. */
struct rove_throttle {
	struct rove_dcqcn cc;
	struct rove_meter meter;
	u64 due_ns;		/* send nothing before this */
	u64 stalled_ns;		/* since when the host has taken no more, or 0 */
	bool refused;		/* it did so again since the last train */
};

/* A direction's rate in bytes a second, and its alpha. */
struct rove_pace {
	u64 rate;
	u32 alpha;
};

u32 rove_throttle_admit_slowly(struct rove_throttle *throttle, const struct rove_qp *qp,
			       const struct rove_flow *flow, struct rove_turn *turn);
void rove_throttle_pace(struct rove_throttle *throttle, const struct rove_qp *qp, u32 bytes,
			u64 now_ns);
void rove_throttle_stall(struct rove_throttle *throttle, u64 now_ns);
void rove_throttle_cut(struct rove_throttle *throttle, const struct rove_qp *qp, u64 now_ns);
struct rove_pace rove_throttle_query(const struct rove_throttle *throttle,
				     const struct rove_qp *qp);

/* Return: how many packets may go now. If none, the turn has been told when to wake. */
static inline u32 rove_throttle_admit(struct rove_throttle *throttle, const struct rove_qp *qp,
				      const struct rove_flow *flow, struct rove_turn *turn)
{
	if (likely(!throttle->cc.rate && !throttle->stalled_ns &&
		   rove_flow_queued(flow) < ROVE_QUEUED_MAX))
		return ROVE_TRAIN_MAX_PACKETS;
	return rove_throttle_admit_slowly(throttle, qp, flow, turn);
}

static inline void rove_throttle_charge(struct rove_throttle *throttle, const struct rove_qp *qp,
					const struct rove_train *train, u64 now_ns)
{
	u32 bytes = train->bytes + train->packets * ROVE_FRAMING_LEN;

	rove_meter_add(&throttle->meter, now_ns, bytes);
	if (unlikely(throttle->cc.rate))
		rove_throttle_pace(throttle, qp, bytes, now_ns);
}

#endif /* ROVE_TRANSPORT_THROTTLE_H */
