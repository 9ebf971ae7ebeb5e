/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Zeroed pages that hold rings, and that the owning process may map. */
#ifndef ROVE_OBJECT_REGION_H
#define ROVE_OBJECT_REGION_H

#include <rdma/ib_verbs.h>

#include "object/ring.h"

struct rove_region {
	void *base;
	size_t size;
	struct page **pages;
	size_t page_count;

	/* The rest is for a user's. */
	struct mm_struct *payer;
	bool limited;		/* RLIMIT_MEMLOCK binds the payer */
	struct rdma_user_mmap_entry entry;
	struct list_head link;	/* while it lingers */
};

/* A user's context. Its destroyed regions linger, still charged, until they are unmapped. */
struct rove_context {
	struct ib_ucontext ucontext;
	struct mutex lock;	/* guards the list */
	struct list_head lingering;
};

static inline struct rove_context *to_rove_context(struct ib_ucontext *ucontext)
{
	return container_of(ucontext, struct rove_context, ucontext);
}

void rove_context_init(struct rove_context *context);
void rove_context_settle(struct rove_context *context);
void rove_context_release(struct rove_context *context);

struct rove_region *rove_region_create(struct ib_ucontext *ucontext, size_t size);
struct rove_region *rove_region_for_ring(struct ib_ucontext *ucontext, struct rove_ring *ring,
					 u32 entries, u32 stride);
void rove_region_destroy(struct rove_region *region);
struct rove_mapping rove_region_mapping(const struct rove_region *region);

/* ib_device_ops */
int rove_region_mmap(struct ib_ucontext *ucontext, struct vm_area_struct *vma);
void rove_region_mmap_free(struct rdma_user_mmap_entry *entry);

#endif /* ROVE_OBJECT_REGION_H */
