/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The pages that each CPU builds its trains in. */
#ifndef ROVE_NET_PAGES_H
#define ROVE_NET_PAGES_H

#include <linux/mm_types.h>
#include <linux/sizes.h>

#include "compat/local_lock.h"

DECLARE_PER_CPU(local_lock_t, rove_pages_bh_lock);

/*
 * Call with BHs off. That alone would not protect the pages on PREEMPT_RT, which may run another
 * sender on this CPU. This lock nests inside the QP's lock.
 */
static inline void rove_pages_lock(void)
{
	local_lock_nested_bh(&rove_pages_bh_lock);
}

static inline void rove_pages_unlock(void)
{
	local_unlock_nested_bh(&rove_pages_bh_lock);
}

/*
 * Return: whether to move to a new page for the next packet. A packet in one piece is cheaper at
 * both ends, but moving early wastes room, and a train has only so many fragments.
 */
static inline bool rove_page_is_spent(const struct page_frag *page, u32 room, u32 wanted)
{
	return room < wanted && (!room || page->size >= SZ_32K);
}

struct page_frag *rove_pages_next(u32 wanted);
void rove_pages_exit(void);

#endif /* ROVE_NET_PAGES_H */
