// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/hmm.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "object/paging.h"

#define PAGES_A_BATCH	64

static bool invalidate(struct mmu_interval_notifier *notifier,
		       const struct mmu_notifier_range *range, unsigned long sequence)
{
	struct rove_paging *paging = container_of(notifier, struct rove_paging, notifier);
	unsigned long first = (max(range->start, paging->start) - paging->start) >> PAGE_SHIFT;
	unsigned long last = (range->end - 1 - paging->start) >> PAGE_SHIFT;
	unsigned long index;
	void *entry;

	/* From here on, a fault that has looked at the old page table stores nothing. */
	xa_lock(&paging->pages);
	mmu_interval_set_seq(notifier, sequence);
	xa_unlock(&paging->pages);

	xa_for_each_range(&paging->pages, index, entry, first, last) {
		xa_erase(&paging->pages, index);
		if (mmu_notifier_range_blockable(range))
			cond_resched();
	}

	/* Wait for the copies that found one of those pages. */
	write_lock_bh(paging->copy_lock);
	write_unlock_bh(paging->copy_lock);
	return true;
}

static const struct mmu_interval_notifier_ops notifier_ops = {
	.invalidate = invalidate,
};

/* For a range of the calling process, none of which needs to be mapped yet. */
struct rove_paging *rove_paging_create(u64 start, u64 length, rwlock_t *copy_lock)
{
	struct rove_paging *paging;
	int err;

	if (length > TASK_SIZE_MAX || start > TASK_SIZE_MAX - length)
		return ERR_PTR(-EINVAL);
	paging = kzalloc(sizeof(*paging), GFP_KERNEL_ACCOUNT);
	if (!paging)
		return ERR_PTR(-ENOMEM);

	paging->start = start & PAGE_MASK;
	paging->copy_lock = copy_lock;
	xa_init_flags(&paging->pages, XA_FLAGS_ACCOUNT);
	err = mmu_interval_notifier_insert(&paging->notifier, current->mm, paging->start,
					   PAGE_ALIGN(start + length) - paging->start,
					   &notifier_ops);
	if (err) {
		kfree(paging);
		return ERR_PTR(err);
	}
	return paging;
}

void rove_paging_destroy(struct rove_paging *paging)
{
	mmu_interval_notifier_remove(&paging->notifier);
	xa_destroy(&paging->pages);
	kfree(paging);
}

/* Under the xarray's lock, which keeps the page mapped in the process. */
static int store_page(struct rove_paging *paging, unsigned long index, unsigned long pfn)
{
	struct page *page = hmm_pfn_to_page(pfn);
	bool writable = pfn & HMM_PFN_WRITE;
	void *entry;
	u8 byte;

	/* The pages of memfd_secret() are taken out of the kernel's own mapping. */
	if (copy_from_kernel_nofault(&byte, page_address(page), sizeof(byte)))
		return -EFAULT;

	/* Our stores bypass the process's dirty bit. Cleaning the page calls the notifier. */
	if (writable)
		set_page_dirty(page);

	entry = xa_tag_pointer(page_address(page), writable ? ROVE_PAGE_WRITABLE : 0);
	return xa_err(__xa_store(&paging->pages, index, entry, GFP_NOWAIT));
}

/* Return: -EBUSY if the page table has changed since @range was filled in. */
static int store(struct rove_paging *paging, const struct hmm_range *range, unsigned long first,
		 u32 count)
{
	int err = 0;
	u32 i;

	xa_lock(&paging->pages);
	if (mmu_interval_read_retry(range->notifier, range->notifier_seq))
		err = -EBUSY;
	for (i = 0; i < count && !err; i++)
		if (range->hmm_pfns[i] & HMM_PFN_VALID)
			err = store_page(paging, first + i, range->hmm_pfns[i]);
	xa_unlock(&paging->pages);
	return err;
}

static int fault_batch(struct rove_paging *paging, unsigned long first, u32 count,
		       enum rove_fault_kind kind)
{
	struct mm_struct *mm = paging->notifier.mm;
	unsigned long pfns[PAGES_A_BATCH];
	struct hmm_range range = {
		.notifier = &paging->notifier,
		.start = paging->start + (first << PAGE_SHIFT),
		.end = paging->start + ((first + count) << PAGE_SHIFT),
		.hmm_pfns = pfns,
		.default_flags = (kind != ROVE_FAULT_NEVER ? HMM_PFN_REQ_FAULT : 0) |
				 (kind == ROVE_FAULT_WRITE ? HMM_PFN_REQ_WRITE : 0),
	};
	int err = 0;
	u32 i;

	/* The notifier takes the xarray's lock, so its nodes cannot be allocated under it. */
	for (i = 0; i < count && !err; i++)
		err = xa_reserve(&paging->pages, first + i, GFP_KERNEL);

	if (!err) {
		range.notifier_seq = mmu_interval_read_begin(range.notifier);
		mmap_read_lock(mm);
		err = hmm_range_fault(&range);
		mmap_read_unlock(mm);
	}
	if (!err)
		err = store(paging, &range, first, count);

	/* Addresses with no page behind them must cost no memory. */
	for (i = 0; i < count; i++)
		if (err || !(pfns[i] & HMM_PFN_VALID))
			xa_release(&paging->pages, first + i);
	return err;
}

/*
 * Makes a range usable, until the process next changes it. @offset counts from
 * page 0. Return: -EBUSY if it changed meanwhile, which is no reason to give up.
 */
int rove_paging_fault(struct rove_paging *paging, u64 offset, u64 length,
		      enum rove_fault_kind kind)
{
	unsigned long page = offset >> PAGE_SHIFT, end = PAGE_ALIGN(offset + length) >> PAGE_SHIFT;
	struct mm_struct *mm = paging->notifier.mm;
	struct mem_cgroup *memcg, *old_memcg;
	int err = 0;

	if (!mmget_not_zero(mm))
		return -EFAULT;
	/* A worker may be doing this, and the process is to pay for the table. */
	memcg = get_mem_cgroup_from_mm(mm);
	old_memcg = set_active_memcg(memcg);

	for (; page < end && !err; page += PAGES_A_BATCH) {
		err = fault_batch(paging, page, min_t(unsigned long, end - page, PAGES_A_BATCH),
				  kind);
		if (fatal_signal_pending(current))
			err = -EINTR;
		cond_resched();
	}

	set_active_memcg(old_memcg);
	mem_cgroup_put(memcg);
	mmput(mm);
	return err;
}
