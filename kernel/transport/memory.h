/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Moves payload between packets and registered memory, and checks key, PD,
 * bounds and access as it goes. A remote range is treated as a list of one SGE.
 */
#ifndef ROVE_TRANSPORT_MEMORY_H
#define ROVE_TRANSPORT_MEMORY_H

#include "net/rx.h"
#include "net/train.h"
#include "object/mr.h"
#include "transport/qp.h"

/* Holds on to the last MR that it used, for the rest of one train. */
struct rove_memory {
	const struct rove_qp *qp;
	struct rove_mr *mr;
};

static inline void rove_memory_release(struct rove_memory *memory)
{
	if (memory->mr)
		rove_mr_put(memory->mr);
	memory->mr = NULL;
}

/*
 * Each returns false or NULL if access is refused, perhaps having done part of
 * the work. The caller knows that the list has @offset + @len bytes.
 */
bool rove_memory_check(struct rove_memory *memory, const struct rove_sge *sges, u32 len,
		       u32 access);
bool rove_memory_gather(struct rove_memory *memory, const struct rove_sge *sges, u32 offset,
			u32 len, u32 access, struct rove_train *train);
bool rove_memory_scatter(struct rove_memory *memory, const struct rove_sge *sges, u32 offset,
			 u32 len, u32 access, struct rove_rx *rx);
bool rove_memory_store(struct rove_memory *memory, const struct rove_sge *sges, const void *data,
		       u32 len);
atomic64_t *rove_memory_atomic(struct rove_memory *memory, u32 rkey, u64 addr);

#endif /* ROVE_TRANSPORT_MEMORY_H */
