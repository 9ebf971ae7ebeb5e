/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Registered memory. A key is the MR's random table number, then a random byte. */
#ifndef ROVE_OBJECT_MR_H
#define ROVE_OBJECT_MR_H

#include <rdma/ib_verbs.h>

#include "object/port.h"
#include "object/users.h"

/* Constant once published. It does not lean on ibmr, which ib_core fills in later. */
struct rove_mr {
	struct ib_mr ibmr;
	struct rove_users users;
	const struct ib_pd *pd;
	u32 key;
	u32 access;		/* enum ib_access_flags */
	u64 iova;
	u64 length;
	u32 first_page_offset;
	/* Both are NULL in a DMA MR, whose addresses are the kernel's own. */
	struct ib_umem *umem;
	void **pages;
	struct rcu_head rcu;
};

static inline struct rove_mr *to_rove_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct rove_mr, ibmr);
}

struct rove_mr *rove_mr_create_user(struct rove_port *port, struct ib_pd *pd, u64 start,
				    u64 length, u64 iova, u32 access);
struct rove_mr *rove_mr_create_dma(struct rove_port *port, struct ib_pd *pd, u32 access);
void rove_mr_destroy(struct rove_port *port, struct rove_mr *mr);
struct rove_mr *rove_mr_get(struct rove_port *port, const struct ib_pd *pd, u32 key);

static inline void rove_mr_put(struct rove_mr *mr)
{
	rove_users_leave(&mr->users);
}

/* @access is 0 to read locally, which every MR allows. */
static inline bool rove_mr_allows(const struct rove_mr *mr, u64 iova, u32 length, u32 access)
{
	return (mr->access & access) == access && iova >= mr->iova && length <= mr->length &&
	       iova - mr->iova <= mr->length - length;
}

/* For a range that rove_mr_allows(). Cuts *@length to what is contiguous. */
static inline void *rove_mr_map(const struct rove_mr *mr, u64 iova, u32 *length)
{
	u64 offset = iova - mr->iova + mr->first_page_offset;

	if (!mr->pages)
		return (void *)(uintptr_t)iova;

	*length = min_t(u32, *length, PAGE_SIZE - offset_in_page(offset));
	return mr->pages[offset >> PAGE_SHIFT] + offset_in_page(offset);
}

#endif /* ROVE_OBJECT_MR_H */
