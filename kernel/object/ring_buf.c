// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A mapping holds references to the pages and nothing else, so it can outlive
 * the queue, the device and the module.
 *
 * The pages cannot be swapped, so they count against RLIMIT_MEMLOCK, as the
 * queues of a hardware adapter do. They count for as long as their process maps
 * them, or it could destroy queue after queue and keep the memory of them all. What
 * a forked child still maps is left to the memory cgroup: the parent cannot unmap it.
 */
#include <linux/capability.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "object/ring_buf.h"

/* A queue that does not fit is refused, and nobody is killed to make room for it. */
#define RING_BUF_GFP	(GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

/*
 * This does not call vmalloc(). When that fails, newer kernels free the pages that it had got from
 * a workqueue. The cgroup stays full until then, and its next allocation calls the OOM killer.
 */
static bool ring_buf_alloc_pages(struct rove_ring_buf *buf)
{
	size_t count = buf->size >> PAGE_SHIFT;

	buf->pages = kvmalloc_array(count, sizeof(*buf->pages), RING_BUF_GFP);
	if (!buf->pages)
		return false;
	for (; buf->page_count < count; buf->page_count++) {
		buf->pages[buf->page_count] = alloc_page(RING_BUF_GFP);
		if (!buf->pages[buf->page_count])
			return false;
		cond_resched();
	}
	buf->base = vmap(buf->pages, count, VM_MAP, PAGE_KERNEL);
	return buf->base;
}

static void ring_buf_free(struct rove_ring_buf *buf)
{
	size_t i;

	list_del(&buf->link);
	if (buf->mm) {
		atomic64_sub(buf->size >> PAGE_SHIFT, &buf->mm->pinned_vm);
		mmdrop(buf->mm);
	}
	vunmap(buf->base);
	for (i = 0; i < buf->page_count; i++) {
		put_page(buf->pages[i]);
		cond_resched();
	}
	kvfree(buf->pages);
	kfree(buf);
}

/* Return: whether the caller is within its limit. Either way, ring_buf_free() uncharges it. */
static bool ring_buf_charge(struct rove_ring_buf *buf)
{
	unsigned long limit = rlimit(RLIMIT_MEMLOCK);
	u64 pinned;

	buf->mm = current->mm;
	mmgrab(buf->mm);
	pinned = atomic64_add_return(buf->size >> PAGE_SHIFT, &buf->mm->pinned_vm);
	buf->limited = limit != RLIM_INFINITY &&
			  !ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK);
	return !buf->limited || pinned <= limit >> PAGE_SHIFT;
}

static bool ring_buf_is_mapped(const struct rove_ring_buf *buf)
{
	size_t i;

	for (i = 0; i < buf->page_count; i++)
		if (page_ref_count(buf->pages[i]) > 1)
			return true;
	return false;
}

/* Call with the caller's mmap lock held. Return: whether only other processes can map @buf. */
static bool ring_buf_is_left_to_children(const struct rove_ring_buf *buf)
{
	const struct rdma_user_mmap_entry *entry = &buf->entry;
	struct vm_area_struct *vma;

	VMA_ITERATOR(vmi, current->mm, 0);

	if (buf->mm != current->mm)
		return false;
	for_each_vma(vmi, vma)
		if (vma->vm_file && vma->vm_file->private_data == entry->ucontext->ufile &&
		    vma->vm_pgoff - entry->start_pgoff < entry->npages)
			return false;
	return true;
}

void rove_context_init(struct rove_context *context)
{
	mutex_init(&context->lock);
	INIT_LIST_HEAD(&context->still_mapped);
}

/* Frees the buffers that have been unmapped since they were destroyed. */
void rove_context_reap(struct rove_context *context)
{
	struct rove_ring_buf *buf, *next;

	if (list_empty_careful(&context->still_mapped))
		return;
	mmap_read_lock(current->mm);
	mutex_lock(&context->lock);
	list_for_each_entry_safe(buf, next, &context->still_mapped, link) {
		if (!ring_buf_is_mapped(buf) || ring_buf_is_left_to_children(buf))
			ring_buf_free(buf);
		cond_resched();
	}
	mutex_unlock(&context->lock);
	mmap_read_unlock(current->mm);
}

/* A mapping keeps the context open, so a buffer is left here only if the device was removed. */
void rove_context_release(struct rove_context *context)
{
	struct rove_ring_buf *buf, *next;

	list_for_each_entry_safe(buf, next, &context->still_mapped, link)
		ring_buf_free(buf);
	mutex_destroy(&context->lock);
}

/* @ucontext is NULL for a kernel client. Return: NULL if memory is short, or past a limit. */
struct rove_ring_buf *rove_ring_buf_create(struct ib_ucontext *ucontext, size_t size)
{
	struct rove_ring_buf *buf = kzalloc(sizeof(*buf), GFP_KERNEL_ACCOUNT);

	if (!buf)
		return NULL;

	INIT_LIST_HEAD(&buf->link);
	buf->size = PAGE_ALIGN(size);
	if (ucontext) {
		rove_context_reap(to_rove_context(ucontext));
		if (!ring_buf_charge(buf))
			goto free;
	}
	if (!ring_buf_alloc_pages(buf) ||
	    (ucontext && rdma_user_mmap_entry_insert(ucontext, &buf->entry, buf->size)))
		goto free;
	return buf;

free:
	ring_buf_free(buf);
	return NULL;
}

/* Allocates a buffer that has just this one new ring. */
struct rove_ring_buf *rove_ring_buf_create_single(struct ib_ucontext *ucontext,
						  struct rove_ring *ring, u32 entries, u32 stride)
{
	struct rove_ring_buf *buf;
	size_t size = 0;

	*ring = (struct rove_ring){};
	rove_ring_plan(ring, &size, entries, stride);
	buf = rove_ring_buf_create(ucontext, size);
	if (buf)
		rove_ring_attach(ring, buf->base);
	return buf;
}

void rove_ring_buf_destroy(struct rove_ring_buf *buf)
{
	/* An mmap() may be under way. The last to let go calls rove_ring_buf_mmap_free(). */
	if (buf->mm)
		rdma_user_mmap_entry_remove(&buf->entry);
	else
		ring_buf_free(buf);
}

void rove_ring_buf_mmap_free(struct rdma_user_mmap_entry *entry)
{
	struct rove_ring_buf *buf = container_of(entry, struct rove_ring_buf, entry);
	struct rove_context *context = to_rove_context(entry->ucontext);
	struct rove_ring_buf *previous;

	if (!buf->limited || !ring_buf_is_mapped(buf)) {
		ring_buf_free(buf);
		return;
	}

	/* The provider unmaps each queue before it destroys the next, so the list stays short. */
	mutex_lock(&context->lock);
	previous = list_first_entry_or_null(&context->still_mapped, struct rove_ring_buf, link);
	if (previous && !ring_buf_is_mapped(previous))
		ring_buf_free(previous);
	list_add(&buf->link, &context->still_mapped);
	mutex_unlock(&context->lock);
}

struct rove_mapping rove_ring_buf_mapping(const struct rove_ring_buf *buf)
{
	return (struct rove_mapping){
		.offset = rdma_user_mmap_get_offset(&buf->entry),
		.length = buf->size,
	};
}

int rove_ring_buf_mmap(struct ib_ucontext *ucontext, struct vm_area_struct *vma)
{
	/* This refuses a private mapping, and any size but the buffer's. */
	struct rdma_user_mmap_entry *entry = rdma_user_mmap_entry_get(ucontext, vma);
	struct rove_ring_buf *buf;
	int err = 0;
	size_t i;

	if (!entry)
		return -EINVAL;

	buf = container_of(entry, struct rove_ring_buf, entry);
	for (i = 0; i < buf->page_count && !err; i++) {
		err = vm_insert_page(vma, vma->vm_start + i * PAGE_SIZE, buf->pages[i]);
		cond_resched();
	}
	rdma_user_mmap_entry_put(entry);
	return err;
}

void rove_next_ring_free(struct rove_next_ring *next)
{
	if (next->buf)
		rove_ring_buf_destroy(next->buf);
	next->buf = NULL;
}

/*
 * Call under the queue's spinlock, once the entries have been moved. This leaves
 * the old buffer in @next, for rove_next_ring_free() to free without that lock.
 */
void rove_next_ring_switch(struct rove_next_ring *next, struct rove_ring_buf **buf,
			   struct rove_ring *ring)
{
	rove_ring_kill(ring);
	*ring = next->ring;
	swap(*buf, next->buf);
}
