// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* An ordinary MR: its pages are pinned for as long as it exists. So are device memory's. */
#include <linux/kref.h>
#include <linux/slab.h>

#include "compat/rdma.h"
#include "mem/kinds.h"
#include "strict/shadow.h"

#define PAGES_PER_BATCH	32

/* Re-registration makes a new key for the same pages, while packets still use the old one. */
struct pinned_pages {
	struct kref keys;
	struct ib_umem *umem;
	void *addresses[];
};

static struct pinned_pages *pinned_pages_of(const struct rove_key *key)
{
	return container_of(key->pages, struct pinned_pages, addresses[0]);
}

static void pinned_pages_free(struct kref *keys)
{
	struct pinned_pages *pinned = container_of(keys, struct pinned_pages, keys);

	ib_umem_release(pinned->umem);
	kvfree(pinned);
}

static void pinned_key_release(struct rove_key *key)
{
	if (key->shadow)
		rove_shadow_free(key->shadow);
	if (key->pages)
		kref_put(&pinned_pages_of(key)->keys, pinned_pages_free);
}

static const struct rove_key_ops pinned_key_ops = {
	.release = pinned_key_release,
};

static int pinned_key_pin(struct rove_key *key, const struct rove_user_range *range)
{
	struct ib_umem *umem = ib_umem_get_va(key->pd->device, range->start, range->length,
					      range->access);
	struct pinned_pages *pinned;
	struct sg_page_iter iter;
	size_t count = 0;

	if (IS_ERR(umem))
		return PTR_ERR(umem);
	pinned = kvmalloc(struct_size(pinned, addresses, ib_umem_num_pages(umem)),
			  GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!pinned) {
		ib_umem_release(umem);
		return -ENOMEM;
	}

	kref_init(&pinned->keys);
	pinned->umem = umem;
	for_each_sgtable_page(&umem->sgt_append.sgt, &iter, 0)
		pinned->addresses[count++] = page_address(sg_page_iter_page(&iter));
	key->pages = pinned->addresses;
	return 0;
}

/* A private page that has been unmapped is the MR's alone, so writing to it can harm nobody. */
static bool page_is_orphan(const void *address)
{
	struct folio *folio = virt_to_folio(address);

	return folio_test_anon(folio) && !folio_mapped(folio);
}

/* Return: how many of the pages from @first on the caller could write to itself, up to @most. */
static int pinned_pages_count_writable(const struct pinned_pages *pinned, size_t first, int most)
{
	unsigned long start = (pinned->umem->address & PAGE_MASK) + (first << PAGE_SHIFT);
	struct page *pages[PAGES_PER_BATCH];
	int found, same = 0;

	found = pin_user_pages_fast(start, most, FOLL_WRITE | FOLL_LONGTERM, pages);
	if (found <= 0)
		return 0;
	while (same < found && page_address(pages[same]) == pinned->addresses[first + same])
		same++;
	unpin_user_pages(pages, found);
	return same;
}

/* Pages that were pinned for reading may be those of a file that the caller can only read. */
static int pinned_pages_make_writable(struct pinned_pages *pinned)
{
	size_t done, count = ib_umem_num_pages(pinned->umem);
	int step;

	for (done = 0; done < count; done += step) {
		int most = min_t(size_t, count - done, PAGES_PER_BATCH);

		step = page_is_orphan(pinned->addresses[done]) ? 1 :
		       pinned_pages_count_writable(pinned, done, most);
		if (!step)
			return -EFAULT;
		cond_resched();
	}
	/* ib_core then marks them dirty as it unpins them. */
	pinned->umem->writable = true;
	return 0;
}

static int pinned_key_share(struct rove_key *key, const struct rove_key *old)
{
	struct pinned_pages *pinned = pinned_pages_of(old);
	int err = 0;

	if (ib_access_writable(key->access) && !pinned->umem->writable)
		err = pinned_pages_make_writable(pinned);
	if (err)
		return err;
	kref_get(&pinned->keys);
	key->pages = old->pages;
	return 0;
}

/* If @old is an ordinary MR of the same range, the key has its pages, whatever is mapped now. */
struct rove_key *rove_pinned_key_create(struct rove_port *port, struct ib_pd *pd,
					const struct rove_user_range *range,
					const struct rove_key *old)
{
	bool shares = old && old->ops == &pinned_key_ops;
	struct rove_key *key = rove_key_alloc(sizeof(*key), &pinned_key_ops, pd);
	int err;

	if (!key)
		return ERR_PTR(-ENOMEM);
	key->immutable = true;
	rove_key_set_user_range(key, range);
	key->is_strict = READ_ONCE(port->settings.strict);
	if (!range->length)
		return key;

	err = shares ? pinned_key_share(key, old) : pinned_key_pin(key, range);
	if (!err && key->is_strict)
		err = rove_shadow_attach(key, port, range->start, !shares);
	if (err) {
		rove_key_free(key);
		return ERR_PTR(err);
	}
	return key;
}

static void dm_key_release(struct rove_key *key)
{
	kvfree(key->pages);
}

static const struct rove_key_ops dm_key_ops = {
	.release = dm_key_release,
};

/* @bytes is the start of @range, in memory that outlasts the key. */
struct rove_key *rove_dm_key_create(struct ib_pd *pd, const struct rove_user_range *range,
				    void *bytes)
{
	struct rove_key *key = rove_key_alloc(sizeof(*key), &dm_key_ops, pd);

	if (!key)
		return ERR_PTR(-ENOMEM);
	rove_key_set_user_range(key, range);
	if (!rove_key_list_pages(key, bytes))
		return key;
	rove_key_free(key);
	return ERR_PTR(-ENOMEM);
}
