// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * An MR keeps the pages that it has pinned. If the process unmaps, moves or discards them, requests
 * go on using pages that the program no longer sees at that address.
 *
 * An MMU notifier says only that pages may have gone, as the kernel also calls it for attempts to
 * migrate or reclaim them. So it marks them as doubtful. Unmapping alone is lawful, and nothing
 * more happens until a request uses such a page. Then the page table is compared with the MR: at
 * once for a request that is being posted, and otherwise by a worker.
 */
#include <linux/hmm.h>
#include <linux/mmu_notifier.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "strict/shadow.h"

#define PAGES_PER_CHECK	32

/* Of pages that were doubtful. */
struct page_use {
	unsigned long first;
	unsigned long end;
	u64 changes;		/* until then */
	u32 qpn;
	bool by_peer;
};

struct rove_shadow {
	const struct rove_key *key;
	struct rove_owner owner;
	unsigned long start;	/* of page 0, in the process */
	struct mmu_interval_notifier notifier;
	struct work_struct work;

	spinlock_t lock;	/* taken with BHs off; guards all below */
	u64 changes;		/* counts the notifier's calls */
	struct page_use unchecked;	/* for the worker; empty if it has nothing to do */
	unsigned long doubtful[];	/* a bit for each page */
};

static unsigned long shadow_pages(const struct rove_key *key)
{
	return DIV_ROUND_UP(key->first_page_offset + key->length, PAGE_SIZE);
}

static bool shadow_invalidate(struct mmu_interval_notifier *notifier,
			      const struct mmu_notifier_range *range, unsigned long sequence)
{
	struct rove_shadow *shadow = container_of(notifier, struct rove_shadow, notifier);
	unsigned long first = (max(range->start, shadow->start) - shadow->start) >> PAGE_SHIFT;
	unsigned long end = min(((range->end - 1 - shadow->start) >> PAGE_SHIFT) + 1,
				shadow_pages(shadow->key));

	spin_lock_bh(&shadow->lock);
	mmu_interval_set_seq(notifier, sequence);
	shadow->changes++;
	/* These three change only the pages' protection. */
	if (range->event != MMU_NOTIFY_PROTECTION_VMA &&
	    range->event != MMU_NOTIFY_PROTECTION_PAGE && range->event != MMU_NOTIFY_SOFT_DIRTY)
		bitmap_set(shadow->doubtful, first, end - first);
	spin_unlock_bh(&shadow->lock);
	return true;
}

static const struct mmu_interval_notifier_ops notifier_ops = {
	.invalidate = shadow_invalidate,
};

/* @pfn is the page table's entry for page @index. Call with the mmap lock held. */
static bool shadow_has_page(const struct rove_shadow *shadow, unsigned long index,
			    unsigned long pfn)
{
	struct page *pinned = virt_to_page(shadow->key->pages[index]);
	const struct vm_area_struct *vma;

	if (pfn & HMM_PFN_VALID)
		return hmm_pfn_to_page(pfn) == pinned;
	/* A file's page may have left the page table, and come back at the next access. */
	vma = vma_lookup(shadow->notifier.mm, shadow->start + (index << PAGE_SHIFT));
	return vma && vma->vm_file && vma->vm_file->f_mapping == page_folio(pinned)->mapping;
}

/* Return: the first page of @use that has gone, or its end; or an error if nothing can be said. */
static long shadow_find_gone(struct rove_shadow *shadow, const struct page_use *use)
{
	struct mm_struct *mm = shadow->notifier.mm;
	unsigned long pfns[PAGES_PER_CHECK];
	struct hmm_range range = {
		.notifier = &shadow->notifier,
		.start = shadow->start + (use->first << PAGE_SHIFT),
		.end = shadow->start + (use->end << PAGE_SHIFT),
		.hmm_pfns = pfns,
	};
	long page;

	if (!mmget_not_zero(mm))
		return -ESRCH;
	range.notifier_seq = mmu_interval_read_begin(&shadow->notifier);
	mmap_read_lock(mm);
	page = hmm_range_fault(&range) ?: use->first;
	while (page >= 0 && page < use->end &&
	       shadow_has_page(shadow, page, pfns[page - use->first]))
		page++;
	mmap_read_unlock(mm);
	mmput_async(mm);
	return page;
}

/* May sleep. Return: whether a page of @use had gone, which has then been reported. */
static bool shadow_check(struct rove_shadow *shadow, const struct page_use *use)
{
	long gone = shadow_find_gone(shadow, use);
	struct rove_owner owner = shadow->owner;

	/* The program may have unmapped the pages lawfully, after the request had completed. */
	spin_lock_bh(&shadow->lock);
	if (shadow->changes != use->changes)
		gone = -EBUSY;
	if (gone >= 0)
		bitmap_clear(shadow->doubtful, use->first, gone - use->first);
	spin_unlock_bh(&shadow->lock);
	if (gone < 0 || gone == use->end)
		return false;

	owner.qpn = use->qpn;
	rove_why(&owner, ROVE_ERR_STALE_MR,
		 "%s has used MR %#x at %#lx, where the process no longer has the page that it registered",
		 use->by_peer ? "the peer" : "a request", shadow->key->value,
		 shadow->start + (gone << PAGE_SHIFT));
	return true;
}

static void shadow_work(struct work_struct *work)
{
	struct rove_shadow *shadow = container_of(work, struct rove_shadow, work);
	struct page_use use;

	spin_lock_bh(&shadow->lock);
	use = shadow->unchecked;
	shadow->unchecked = (struct page_use){};
	spin_unlock_bh(&shadow->lock);
	if (use.first < use.end)
		shadow_check(shadow, &use);
}

/* Return: the first few doubtful pages of a range, of which there may be none. */
static struct page_use shadow_find_doubtful(struct rove_shadow *shadow, u64 offset, u32 len,
					    u32 qpn, bool by_peer)
{
	u64 at = shadow->key->first_page_offset + offset;
	unsigned long end = DIV_ROUND_UP(at + len, PAGE_SIZE);
	unsigned long first = find_next_bit(shadow->doubtful, end, at >> PAGE_SHIFT);

	lockdep_assert_held(&shadow->lock);

	end = find_next_zero_bit(shadow->doubtful, min(end, first + PAGES_PER_CHECK), first);
	return (struct page_use){ first, end, shadow->changes, qpn, by_peer };
}

/* A packet is about to read or write the range. Call with BHs off. */
void rove_shadow_on_use(struct rove_shadow *shadow, u64 offset, u32 len, u32 qpn, bool by_peer)
{
	struct page_use use;

	spin_lock(&shadow->lock);
	use = shadow_find_doubtful(shadow, offset, len, qpn, by_peer);
	if (use.first < use.end) {
		shadow->unchecked = use;
		queue_work(system_highpri_wq, &shadow->work);
	}
	spin_unlock(&shadow->lock);
}

/* A request for the range has been posted. May sleep. Return: whether that has been reported. */
bool rove_shadow_on_post(struct rove_shadow *shadow, u64 offset, u32 len, u32 qpn)
{
	struct page_use use;

	spin_lock_bh(&shadow->lock);
	use = shadow_find_doubtful(shadow, offset, len, qpn, false);
	spin_unlock_bh(&shadow->lock);
	return use.first < use.end && shadow_check(shadow, &use);
}

/* @key lists the pages that were pinned at @start of the calling process, now or earlier. */
int rove_shadow_attach(struct rove_key *key, struct rove_port *port, unsigned long start,
		       bool is_newly_pinned)
{
	unsigned long pages = shadow_pages(key);
	struct rove_shadow *shadow;
	int err;

	shadow = kvzalloc(struct_size(shadow, doubtful, BITS_TO_LONGS(pages)),
			  GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!shadow)
		return -ENOMEM;
	shadow->key = key;
	shadow->owner = rove_current_owner(port, 0);
	shadow->start = start & PAGE_MASK;
	INIT_WORK(&shadow->work, shadow_work);
	spin_lock_init(&shadow->lock);
	if (!is_newly_pinned)
		bitmap_fill(shadow->doubtful, pages);

	err = mmu_interval_notifier_insert(&shadow->notifier, current->mm, shadow->start,
					   pages << PAGE_SHIFT, &notifier_ops);
	if (err) {
		kvfree(shadow);
		return err;
	}
	get_pid(shadow->owner.pid);
	key->shadow = shadow;
	return 0;
}

/* Nothing uses its key any more. */
void rove_shadow_free(struct rove_shadow *shadow)
{
	flush_work(&shadow->work);
	mmu_interval_notifier_remove(&shadow->notifier);
	put_pid(shadow->owner.pid);
	kvfree(shadow);
}
