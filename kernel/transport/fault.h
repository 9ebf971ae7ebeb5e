/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Brings in a page that one direction of a QP found missing. A worker does it,
 * and then kicks that direction's engine. The direction's lock serializes the rest.
 */
#ifndef ROVE_TRANSPORT_FAULT_H
#define ROVE_TRANSPORT_FAULT_H

#include <rove/abi.h>

#include "object/key.h"
#include "transport/engine.h"

enum rove_fault_state {
	ROVE_FAULT_IDLE,
	ROVE_FAULT_BUSY,	/* the worker owns the fields below the state */
	ROVE_FAULT_FAILED,
};

struct rove_fault {
	struct work_struct work;
	struct rove_engine *engine;
	struct rove_port *port;

	enum rove_fault_state state;
	const struct ib_pd *pd;
	struct rove_sge range;	/* its first byte is needed now, and the rest may be soon */
	bool write;
};

void rove_fault_init(struct rove_fault *fault, struct rove_port *port, struct rove_engine *engine);
int rove_fault_raise(struct rove_fault *fault, const struct ib_pd *pd, const struct rove_sge *range,
		     bool write);

static inline bool rove_fault_is_busy(const struct rove_fault *fault)
{
	/* Pairs with the worker's release. */
	return smp_load_acquire(&fault->state) == ROVE_FAULT_BUSY;
}

static inline void rove_fault_stop(struct rove_fault *fault)
{
	cancel_work_sync(&fault->work);
}

#endif /* ROVE_TRANSPORT_FAULT_H */
