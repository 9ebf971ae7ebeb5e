// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A mapping holds references to the pages and nothing else, so it can outlive
 * the queue, the device and the module.
 */
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "object/region.h"

static void region_free(struct rove_region *region)
{
	vfree(region->base);
	kfree(region);
}

/* @ucontext is NULL for a kernel client. Return: NULL if memory is short. */
struct rove_region *rove_region_create(struct ib_ucontext *ucontext, size_t size)
{
	struct rove_region *region = kzalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);

	if (!region)
		return NULL;

	region->size = PAGE_ALIGN(size);
	region->mappable = ucontext;
	region->base = __vmalloc(region->size, GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (!region->base ||
	    (ucontext && rdma_user_mmap_entry_insert(ucontext, &region->entry, region->size))) {
		region_free(region);
		return NULL;
	}
	return region;
}

/* The same, for a region that has just this one new ring. */
struct rove_region *rove_region_for_ring(struct ib_ucontext *ucontext, struct rove_ring *ring,
					 u32 entries, u32 stride)
{
	struct rove_region *region;
	size_t size = 0;

	*ring = (struct rove_ring){};
	rove_ring_plan(ring, &size, entries, stride);
	region = rove_region_create(ucontext, size);
	if (region)
		rove_ring_attach(ring, region->base);
	return region;
}

void rove_region_destroy(struct rove_region *region)
{
	/* An mmap() may be under way. The last to let go calls rove_region_mmap_free(). */
	if (region->mappable)
		rdma_user_mmap_entry_remove(&region->entry);
	else
		region_free(region);
}

void rove_region_mmap_free(struct rdma_user_mmap_entry *entry)
{
	region_free(container_of(entry, struct rove_region, entry));
}

struct rove_mapping rove_region_mapping(const struct rove_region *region)
{
	return (struct rove_mapping){
		.offset = rdma_user_mmap_get_offset(&region->entry),
		.length = region->size,
	};
}

int rove_region_mmap(struct ib_ucontext *ucontext, struct vm_area_struct *vma)
{
	/* This refuses a private mapping, and any size but the region's. */
	struct rdma_user_mmap_entry *entry = rdma_user_mmap_entry_get(ucontext, vma);
	struct rove_region *region;
	size_t offset;
	int err = 0;

	if (!entry)
		return -EINVAL;

	region = container_of(entry, struct rove_region, entry);
	for (offset = 0; offset < region->size && !err; offset += PAGE_SIZE) {
		err = vm_insert_page(vma, vma->vm_start + offset,
				     vmalloc_to_page(region->base + offset));
		cond_resched();
	}
	rdma_user_mmap_entry_put(entry);
	return err;
}
