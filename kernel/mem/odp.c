// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * An MR with on-demand paging. It pins nothing: it keeps a copy of part of its
 * process's page table, which faults fill and an MMU notifier empties.
 * ib_core's ib_umem_odp does the same under a mutex, which a softirq cannot take.
 */
#include <linux/hmm.h>
#include <linux/memcontrol.h>
#include <linux/mmu_notifier.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "mem/kinds.h"

#define PAGES_PER_BATCH	64
#define PAGE_WRITABLE	1	/* a tag on an entry of the xarray */

struct odp_key {
	struct rove_key key;
	struct mmu_interval_notifier notifier;
	unsigned long start;	/* of page 0, in the process */
	/* The pages' kernel addresses. Its lock also guards the notifier's sequence. */
	struct xarray pages;
};

static struct odp_key *to_odp_key(struct rove_key *key)
{
	return container_of(key, struct odp_key, key);
}

static void *odp_key_map(struct rove_key *key, u64 offset, u32 *length, bool write)
{
	u64 at = key->first_page_offset + offset;
	void *entry = xa_load(&to_odp_key(key)->pages, at >> PAGE_SHIFT);
	void *page = xa_untag_pointer(entry);

	*length = min_t(u32, *length, PAGE_SIZE - offset_in_page(at));
	if (!page || (write && xa_pointer_tag(entry) != PAGE_WRITABLE))
		return NULL;
	return page + offset_in_page(at);
}

static bool odp_invalidate(struct mmu_interval_notifier *notifier,
			   const struct mmu_notifier_range *range, unsigned long sequence)
{
	struct odp_key *odp = container_of(notifier, struct odp_key, notifier);
	unsigned long first = (max(range->start, odp->start) - odp->start) >> PAGE_SHIFT;
	unsigned long last = (range->end - 1 - odp->start) >> PAGE_SHIFT;
	unsigned long index;
	void *entry;

	/* From here on, a fault that has looked at the old page table stores nothing. */
	xa_lock(&odp->pages);
	mmu_interval_set_seq(notifier, sequence);
	xa_unlock(&odp->pages);

	xa_for_each_range(&odp->pages, index, entry, first, last) {
		xa_erase(&odp->pages, index);
		if (mmu_notifier_range_blockable(range))
			cond_resched();
	}

	/* Wait for the copies that found one of those pages. */
	rove_keys_wait();
	return true;
}

static const struct mmu_interval_notifier_ops notifier_ops = {
	.invalidate = odp_invalidate,
};

/* Under the xarray's lock, which keeps the page mapped in the process. */
static int odp_store_page(struct odp_key *odp, unsigned long index, unsigned long pfn)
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

	entry = xa_tag_pointer(page_address(page), writable ? PAGE_WRITABLE : 0);
	return xa_err(__xa_store(&odp->pages, index, entry, GFP_NOWAIT));
}

/* Return: -EBUSY if the page table has changed since @range was filled in. */
static int odp_store_batch(struct odp_key *odp, const struct hmm_range *range, unsigned long first,
			   u32 count)
{
	int err = 0;
	u32 i;

	xa_lock(&odp->pages);
	if (mmu_interval_read_retry(range->notifier, range->notifier_seq))
		err = -EBUSY;
	for (i = 0; i < count && !err; i++)
		if (range->hmm_pfns[i] & HMM_PFN_VALID)
			err = odp_store_page(odp, first + i, range->hmm_pfns[i]);
	xa_unlock(&odp->pages);
	return err;
}

static int odp_fault_batch(struct odp_key *odp, unsigned long first, u32 count,
			   enum rove_fault_mode mode)
{
	struct mm_struct *mm = odp->notifier.mm;
	unsigned long pfns[PAGES_PER_BATCH];
	struct hmm_range range = {
		.notifier = &odp->notifier,
		.start = odp->start + (first << PAGE_SHIFT),
		.end = odp->start + ((first + count) << PAGE_SHIFT),
		.hmm_pfns = pfns,
		.default_flags = (mode != ROVE_FAULT_NEVER ? HMM_PFN_REQ_FAULT : 0) |
				 (mode == ROVE_FAULT_WRITE ? HMM_PFN_REQ_WRITE : 0),
	};
	int err = 0;
	u32 i;

	/* The notifier takes the xarray's lock, so its nodes cannot be allocated under it. */
	for (i = 0; i < count && !err; i++)
		err = xa_reserve(&odp->pages, first + i, GFP_KERNEL);

	/*
	 * A write fault on a page that a child shares, or on the zero page, replaces that page
	 * and so calls our own notifier. That ends the attempt, so each page may need its own.
	 */
	for (err = err ?: -EBUSY, i = 0; err == -EBUSY && i <= 2 * count; i++) {
		range.notifier_seq = mmu_interval_read_begin(range.notifier);
		mmap_read_lock(mm);
		err = hmm_range_fault(&range);
		mmap_read_unlock(mm);
		err = err ?: odp_store_batch(odp, &range, first, count);
	}

	/* Addresses with no page behind them must cost no memory. */
	for (i = 0; i < count; i++)
		if (err || !(pfns[i] & HMM_PFN_VALID))
			xa_release(&odp->pages, first + i);
	return err;
}

/* Makes a range usable, until the process next changes it. */
static int odp_key_fault(struct rove_key *key, u64 offset, u64 length, enum rove_fault_mode mode)
{
	u64 at = key->first_page_offset + offset;
	unsigned long page = at >> PAGE_SHIFT, end = PAGE_ALIGN(at + length) >> PAGE_SHIFT;
	struct odp_key *odp = to_odp_key(key);
	struct mm_struct *mm = odp->notifier.mm;
	struct mem_cgroup *memcg, *old_memcg;
	int err = 0;

	if (!mmget_not_zero(mm))
		return -EFAULT;
	/* A worker may be doing this, and the process is to pay for the table. */
	memcg = get_mem_cgroup_from_mm(mm);
	old_memcg = set_active_memcg(memcg);

	for (; page < end && !err; page += PAGES_PER_BATCH) {
		err = odp_fault_batch(odp, page, min_t(unsigned long, end - page, PAGES_PER_BATCH),
				      mode);
		if (fatal_signal_pending(current))
			err = -EINTR;
		cond_resched();
	}

	set_active_memcg(old_memcg);
	mem_cgroup_put(memcg);
	mmput(mm);
	return err;
}

static void odp_key_release(struct rove_key *key)
{
	struct odp_key *odp = to_odp_key(key);

	mmu_interval_notifier_remove(&odp->notifier);
	xa_destroy(&odp->pages);
}

static const struct rove_key_ops odp_key_ops = {
	.map = odp_key_map,
	.fault = odp_key_fault,
	.release = odp_key_release,
};

/* None of the range needs to be mapped yet. */
struct rove_key *rove_odp_key_create(struct ib_pd *pd, const struct rove_user_range *range)
{
	struct odp_key *odp;
	int err;

	if (range->length > TASK_SIZE_MAX || range->start > TASK_SIZE_MAX - range->length)
		return ERR_PTR(-EINVAL);
	odp = rove_key_alloc(sizeof(*odp), &odp_key_ops, pd);
	if (!odp)
		return ERR_PTR(-ENOMEM);

	rove_key_set_user_range(&odp->key, range);
	odp->key.immutable = true;
	odp->start = range->start & PAGE_MASK;
	xa_init_flags(&odp->pages, XA_FLAGS_ACCOUNT);
	err = mmu_interval_notifier_insert(&odp->notifier, current->mm, odp->start,
					   PAGE_ALIGN(range->start + range->length) - odp->start,
					   &notifier_ops);
	if (err) {
		kfree(odp);
		return ERR_PTR(err);
	}
	return &odp->key;
}
