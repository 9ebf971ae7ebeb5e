/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Zeroed pages that hold rings, and that the owning process may map. */
#ifndef ROVE_OBJECT_RING_BUF_H
#define ROVE_OBJECT_RING_BUF_H

#include <rdma/ib_verbs.h>

#include "object/ring.h"
#include "object/user.h"

struct rove_ring_buf {
	void *base;
	size_t size;
	struct page **pages;
	size_t page_count;

	/* The rest is only for a user's buffer. */
	struct mm_struct *mm;	/* whose pinned_vm it is charged to */
	bool limited;		/* that process is subject to RLIMIT_MEMLOCK */
	struct rdma_user_mmap_entry entry;
	struct list_head link;	/* in its context's still_mapped */
};

/* The ring that a CQ or an SRQ is being resized to. That queue's resize_lock guards it. */
struct rove_next_ring {
	struct rove_ring_buf *buf;	/* NULL if there is none */
	struct rove_ring ring;
};

/* A user's context. Its destroyed buffers stay listed, and charged, until they are unmapped. */
struct rove_context {
	struct ib_ucontext ucontext;
	struct rove_user *user;
	struct mutex lock;	/* guards the list */
	struct list_head still_mapped;
};

static inline struct rove_context *to_rove_context(struct ib_ucontext *ucontext)
{
	return container_of(ucontext, struct rove_context, ucontext);
}

void rove_context_init(struct rove_context *context);
void rove_context_reap(struct rove_context *context);
void rove_context_release(struct rove_context *context);

struct rove_ring_buf *rove_ring_buf_create(struct ib_ucontext *ucontext, size_t size);
struct rove_ring_buf *rove_ring_buf_create_single(struct ib_ucontext *ucontext,
						  struct rove_ring *ring, u32 entries, u32 stride);
void rove_ring_buf_destroy(struct rove_ring_buf *buf);
struct rove_mapping rove_ring_buf_mapping(const struct rove_ring_buf *buf);

void rove_next_ring_switch(struct rove_next_ring *next, struct rove_ring_buf **buf,
			   struct rove_ring *ring);
void rove_next_ring_free(struct rove_next_ring *next);

/* ib_device_ops */
int rove_ring_buf_mmap(struct ib_ucontext *ucontext, struct vm_area_struct *vma);
void rove_ring_buf_mmap_free(struct rdma_user_mmap_entry *entry);

#endif /* ROVE_OBJECT_RING_BUF_H */
