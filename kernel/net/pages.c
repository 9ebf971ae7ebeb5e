// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A page is used again once every skb has let go of it. Most kernels zero a fresh
 * page, which is a whole extra pass over the data. One page_frag, as a socket has,
 * is still in flight when the next train is built. page_pool does not fit: it is for
 * one NAPI instance, and a transmitted skb's pages are not returned to it.
 */
#include <net/sock.h>

#include "net/pages.h"

/*
 * The pages of each CPU, of 32 KiB each if memory allows. Together they hold more than a NIC keeps
 * for 50 us at 100 Gb/s.
 */
#define KEPT_PAGES	32

struct pages {
	struct page_frag kept[KEPT_PAGES];
	unsigned int current_page;
};

static DEFINE_PER_CPU(struct pages, cpu_pages);
DEFINE_PER_CPU(local_lock_t, rove_pages_bh_lock) = INIT_LOCAL_LOCK(rove_pages_bh_lock);

/*
 * Return: the first page that no skb uses, which is the likeliest to be in the cache. If all are in
 * use, the next one in turn, which is to be replaced.
 */
static unsigned int pages_choose(const struct pages *pages)
{
	unsigned int i;

	for (i = 0; i < KEPT_PAGES; i++)
		if (!pages->kept[i].page || page_ref_count(pages->kept[i].page) == 1)
			return i;
	return (pages->current_page + 1) % KEPT_PAGES;
}

/*
 * Call under rove_pages_lock(). The caller advances the offset over what it uses, and takes a
 * reference. Return: a page with some room, or NULL. If it is a large page, it has room for @wanted
 * bytes.
 */
struct page_frag *rove_pages_next(u32 wanted)
{
	struct pages *pages = this_cpu_ptr(&cpu_pages);
	struct page_frag *page = &pages->kept[pages->current_page];

	if (likely(page->page && !rove_page_is_spent(page, page->size - page->offset, wanted)))
		return page;

	pages->current_page = pages_choose(pages);
	page = &pages->kept[pages->current_page];
	return skb_page_frag_refill(wanted, page, GFP_ATOMIC | __GFP_NOWARN) ? page : NULL;
}

void rove_pages_exit(void)
{
	struct page_frag *kept;
	int cpu, i;

	for_each_possible_cpu(cpu) {
		kept = per_cpu(cpu_pages, cpu).kept;
		for (i = 0; i < KEPT_PAGES; i++)
			if (kept[i].page)
				put_page(kept[i].page);
	}
}
