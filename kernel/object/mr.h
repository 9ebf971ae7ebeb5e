/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A memory region: a key, and the pages that it owns or borrows. */
#ifndef ROVE_OBJECT_MR_H
#define ROVE_OBJECT_MR_H

#include <rove/abi.h>

#include "object/key.h"

struct rove_mr {
	struct ib_mr ibmr;
	struct rove_key *key;
	u64 start;			/* in its process */
	struct ib_umem *umem;		/* of a pinned one */
	bool replaced;			/* its successor counts against max_mr instead */
};

static inline struct rove_mr *to_rove_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct rove_mr, ibmr);
}

struct rove_mr *rove_mr_create_user(struct rove_port *port, struct ib_pd *pd, u64 start,
				    u64 length, u64 iova, u32 access, const struct rove_mr *old);
struct rove_mr *rove_mr_create_dma(struct rove_port *port, struct ib_pd *pd, u32 access);
struct rove_mr *rove_mr_create_fast(struct rove_port *port, struct ib_pd *pd, u32 max_pages);
void rove_mr_destroy(struct rove_port *port, struct rove_mr *mr);

int rove_mr_map(struct rove_mr *mr, struct scatterlist *sg, int count, unsigned int *sg_offset);
bool rove_mr_register(struct rove_port *port, const struct ib_pd *pd,
		      const struct rove_send_bind *request);

/* Return: false if a window is bound to it already. */
static inline bool rove_mr_forbid_windows(const struct rove_mr *mr)
{
	return atomic_cmpxchg(&mr->key->windows, 0, -1) <= 0;
}

static inline void rove_mr_allow_windows(const struct rove_mr *mr)
{
	atomic_set(&mr->key->windows, 0);
}

#endif /* ROVE_OBJECT_MR_H */
