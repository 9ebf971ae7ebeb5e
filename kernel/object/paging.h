/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * On-demand paging: a copy of part of a process's page table, filled by faults
 * and emptied by an MMU notifier. It holds no page.
 */
#ifndef ROVE_OBJECT_PAGING_H
#define ROVE_OBJECT_PAGING_H

#include <linux/mmu_notifier.h>
#include <linux/xarray.h>

#define ROVE_PAGE_WRITABLE	1

struct rove_paging {
	struct mmu_interval_notifier notifier;
	unsigned long start;	/* of page 0 */
	/* Kernel addresses, perhaps tagged. Its lock also guards the notifier's sequence. */
	struct xarray pages;
	rwlock_t *copy_lock;	/* held for reading by whoever uses a page */
};

enum rove_fault_kind {
	ROVE_FAULT_NEVER,	/* take only the pages that the process has */
	ROVE_FAULT_READ,
	ROVE_FAULT_WRITE,
};

#ifdef CONFIG_INFINIBAND_ON_DEMAND_PAGING
struct rove_paging *rove_paging_create(u64 start, u64 length, rwlock_t *copy_lock);
void rove_paging_destroy(struct rove_paging *paging);
int rove_paging_fault(struct rove_paging *paging, u64 offset, u64 length,
		      enum rove_fault_kind kind);
#else
static inline struct rove_paging *rove_paging_create(u64 start, u64 length, rwlock_t *copy_lock)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static inline void rove_paging_destroy(struct rove_paging *paging)
{
}

static inline int rove_paging_fault(struct rove_paging *paging, u64 offset, u64 length,
				    enum rove_fault_kind kind)
{
	return -EOPNOTSUPP;
}
#endif

/* Call with copy_lock held. Return: the page, or NULL if it needs a fault. */
static inline void *rove_paging_find(struct rove_paging *paging, unsigned long index, bool write)
{
	void *entry = xa_load(&paging->pages, index);

	if (write && xa_pointer_tag(entry) != ROVE_PAGE_WRITABLE)
		return NULL;
	return xa_untag_pointer(entry);
}

#endif /* ROVE_OBJECT_PAGING_H */
