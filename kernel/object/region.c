// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A mapping holds references to the pages and nothing else, so it can outlive
 * the queue, the device and the module.
 *
 * The pages cannot be swapped, so they count against RLIMIT_MEMLOCK, as the
 * queues of a hardware adapter do. They count for as long as they are mapped,
 * or a user could destroy queue after queue and keep the memory of them all.
 */
#include <linux/capability.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "object/region.h"

/* A queue that does not fit is refused, and nobody is killed to make room for it. */
#define REGION_GFP	(GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

/*
 * Not vmalloc(). When that fails, newer kernels free the pages that it had got from
 * a workqueue. The cgroup stays full until then, and its next allocation kills.
 */
static bool region_alloc_pages(struct rove_region *region)
{
	size_t count = region->size >> PAGE_SHIFT;

	region->pages = kvmalloc_array(count, sizeof(*region->pages), REGION_GFP);
	if (!region->pages)
		return false;
	for (; region->page_count < count; region->page_count++) {
		region->pages[region->page_count] = alloc_page(REGION_GFP);
		if (!region->pages[region->page_count])
			return false;
		cond_resched();
	}
	region->base = vmap(region->pages, count, VM_MAP, PAGE_KERNEL);
	return region->base;
}

static void region_free(struct rove_region *region)
{
	size_t i;

	if (region->payer) {
		atomic64_sub(region->size >> PAGE_SHIFT, &region->payer->pinned_vm);
		mmdrop(region->payer);
	}
	vunmap(region->base);
	for (i = 0; i < region->page_count; i++) {
		put_page(region->pages[i]);
		cond_resched();
	}
	kvfree(region->pages);
	kfree(region);
}

/* Return: whether the caller is within its limit. Either way, region_free() repays it. */
static bool charge(struct rove_region *region)
{
	unsigned long limit = rlimit(RLIMIT_MEMLOCK);
	u64 pinned;

	region->payer = current->mm;
	mmgrab(region->payer);
	pinned = atomic64_add_return(region->size >> PAGE_SHIFT, &region->payer->pinned_vm);
	region->limited = limit != RLIM_INFINITY &&
			  !ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK);
	return !region->limited || pinned <= limit >> PAGE_SHIFT;
}

static bool is_held_by_user(const struct rove_region *region)
{
	size_t i;

	for (i = 0; i < region->page_count; i++)
		if (page_ref_count(region->pages[i]) > 1)
			return true;
	return false;
}

static void reap(struct rove_region *region)
{
	if (!is_held_by_user(region)) {
		list_del(&region->link);
		region_free(region);
	}
}

void rove_context_init(struct rove_context *context)
{
	mutex_init(&context->lock);
	INIT_LIST_HEAD(&context->lingering);
}

/* Repays the regions that have been unmapped since they were destroyed. */
void rove_context_settle(struct rove_context *context)
{
	struct rove_region *region, *next;

	mutex_lock(&context->lock);
	list_for_each_entry_safe(region, next, &context->lingering, link) {
		reap(region);
		cond_resched();
	}
	mutex_unlock(&context->lock);
}

/* A mapping keeps its file open, so any that is left has lost its device. */
void rove_context_release(struct rove_context *context)
{
	struct rove_region *region, *next;

	list_for_each_entry_safe(region, next, &context->lingering, link)
		region_free(region);
	mutex_destroy(&context->lock);
}

/* @ucontext is NULL for a kernel client. Return: NULL if memory is short, or past a limit. */
struct rove_region *rove_region_create(struct ib_ucontext *ucontext, size_t size)
{
	struct rove_region *region = kzalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);

	if (!region)
		return NULL;

	region->size = PAGE_ALIGN(size);
	if (ucontext) {
		rove_context_settle(to_rove_context(ucontext));
		if (!charge(region))
			goto free;
	}
	if (!region_alloc_pages(region) ||
	    (ucontext && rdma_user_mmap_entry_insert(ucontext, &region->entry, region->size)))
		goto free;
	return region;

free:
	region_free(region);
	return NULL;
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
	if (region->payer)
		rdma_user_mmap_entry_remove(&region->entry);
	else
		region_free(region);
}

void rove_region_mmap_free(struct rdma_user_mmap_entry *entry)
{
	struct rove_region *region = container_of(entry, struct rove_region, entry);
	struct rove_context *context = to_rove_context(entry->ucontext);

	if (!region->limited || !is_held_by_user(region)) {
		region_free(region);
		return;
	}

	/* The provider unmaps each queue before it destroys the next, so one lingers at most. */
	mutex_lock(&context->lock);
	if (!list_empty(&context->lingering))
		reap(list_first_entry(&context->lingering, struct rove_region, link));
	list_add(&region->link, &context->lingering);
	mutex_unlock(&context->lock);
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
	int err = 0;
	size_t i;

	if (!entry)
		return -EINVAL;

	region = container_of(entry, struct rove_region, entry);
	for (i = 0; i < region->page_count && !err; i++) {
		err = vm_insert_page(vma, vma->vm_start + i * PAGE_SIZE, region->pages[i]);
		cond_resched();
	}
	rdma_user_mmap_entry_put(entry);
	return err;
}
