// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* An ordinary MR: its pages are pinned for as long as it exists. So are device memory's. */
#include <linux/slab.h>

#include "compat/rdma.h"
#include "mem/kinds.h"

struct pinned_key {
	struct rove_key key;
	struct ib_umem *umem;
};

static void pinned_key_release(struct rove_key *key)
{
	ib_umem_release(container_of(key, struct pinned_key, key)->umem);
	kvfree(key->pages);
}

static const struct rove_key_ops pinned_key_ops = {
	.map = rove_key_map_pages,
	.release = pinned_key_release,
};

static int pinned_key_pin(struct pinned_key *pinned, struct ib_device *ibdev,
			  const struct rove_user_range *range)
{
	struct ib_umem *umem = ib_umem_get_va(ibdev, range->start, range->length, range->access);
	struct sg_page_iter iter;
	void **page;

	if (IS_ERR(umem))
		return PTR_ERR(umem);
	pinned->umem = umem;

	page = kvmalloc_array(ib_umem_num_pages(umem), sizeof(*page),
			      GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!page)
		return -ENOMEM;
	pinned->key.pages = page;
	for_each_sgtable_page(&umem->sgt_append.sgt, &iter, 0) {
		*page = page_address(sg_page_iter_page(&iter));
		page++;
	}
	return 0;
}

struct rove_key *rove_pinned_key_create(struct ib_pd *pd, const struct rove_user_range *range)
{
	struct pinned_key *pinned = rove_key_alloc(sizeof(*pinned), &pinned_key_ops, pd);
	int err;

	if (!pinned)
		return ERR_PTR(-ENOMEM);
	pinned->key.immutable = true;
	rove_key_set_user_range(&pinned->key, range);
	err = range->length ? pinned_key_pin(pinned, pd->device, range) : 0;
	if (err) {
		rove_key_free(&pinned->key);
		return ERR_PTR(err);
	}
	return &pinned->key;
}

/* @bytes is the start of @range, in memory that outlasts the key. */
struct rove_key *rove_dm_key_create(struct ib_pd *pd, const struct rove_user_range *range,
				    void *bytes)
{
	struct pinned_key *pinned = rove_key_alloc(sizeof(*pinned), &pinned_key_ops, pd);

	if (!pinned)
		return ERR_PTR(-ENOMEM);
	rove_key_set_user_range(&pinned->key, range);
	if (!rove_key_list_pages(&pinned->key, bytes))
		return &pinned->key;
	rove_key_free(&pinned->key);
	return ERR_PTR(-ENOMEM);
}
