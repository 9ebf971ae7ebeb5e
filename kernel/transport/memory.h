/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Moves payload between packets and registered memory, and checks key, PD,
 * bounds and access as it goes. A remote range is treated as a list of one SGE.
 */
#ifndef ROVE_TRANSPORT_MEMORY_H
#define ROVE_TRANSPORT_MEMORY_H

#include "net/rx.h"
#include "net/train.h"
#include "object/key.h"
#include "transport/qp.h"

/* Holds on to the last key that it used, for the rest of one train. */
struct rove_memory {
	const struct rove_qp *qp;
	const struct ib_pd *pd;		/* the QP's, unless an SRQ's takes its place */
	struct rove_fault *fault;	/* of the direction whose lock is held */
	struct rove_key *key;
};

static inline void rove_memory_release(struct rove_memory *memory)
{
	if (memory->key)
		rove_key_put(memory->key);
	memory->key = NULL;
}

bool rove_memory_check(struct rove_memory *memory, const struct rove_sge *sges, u32 len,
		       u32 access);
bool rove_memory_check_key(struct rove_memory *memory, u32 key, u32 access);

/*
 * These return 0; -EACCES if access is refused; or -EAGAIN if a page is being
 * brought in. They may have done part of the work by then. The caller knows
 * that the list has @offset + @len bytes.
 */
int rove_memory_gather(struct rove_memory *memory, const struct rove_sge *sges, u32 offset,
		       u32 len, u32 access, struct rove_train *train);
int rove_memory_scatter(struct rove_memory *memory, const struct rove_sge *sges, u32 offset,
			u32 len, u32 access, struct rove_rx *rx);
int rove_memory_store(struct rove_memory *memory, const struct rove_sge *sges, const void *data,
		      u32 len);
int rove_memory_atomic(struct rove_memory *memory, const struct rove_packet *pkt, u64 *value);

#endif /* ROVE_TRANSPORT_MEMORY_H */
