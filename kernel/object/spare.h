/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The ring that a CQ or an SRQ is to move to. That queue's resize_lock guards it. */
#ifndef ROVE_OBJECT_SPARE_H
#define ROVE_OBJECT_SPARE_H

#include "object/region.h"

struct rove_spare {
	struct rove_region *region;	/* NULL if there is none */
	struct rove_ring ring;
};

static inline void rove_spare_drop(struct rove_spare *spare)
{
	if (spare->region)
		rove_region_destroy(spare->region);
	spare->region = NULL;
}

/* One that has the right depth already is kept, as the provider may have mapped it. */
static inline int rove_spare_prepare(struct rove_spare *spare, struct ib_ucontext *ucontext,
				     u32 entries, u32 stride)
{
	if (spare->region && spare->ring.layout.depth == rove_ring_depth_for(entries))
		return 0;
	rove_spare_drop(spare);
	spare->region = rove_region_for_ring(ucontext, &spare->ring, entries, stride);
	return spare->region ? 0 : -ENOMEM;
}

/* Under the queue's spinlock, when the entries have moved. The old region is left to be dropped. */
static inline void rove_spare_exchange(struct rove_spare *spare, struct rove_region **region,
				       struct rove_ring *ring)
{
	rove_ring_kill(ring);
	*ring = spare->ring;
	swap(*region, spare->region);
}

#endif /* ROVE_OBJECT_SPARE_H */
