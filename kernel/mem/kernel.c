// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The two kinds of MR that kernel clients use. rove registers no DMA device, so
 * the "DMA addresses" that ib_core gives it are kernel virtual addresses.
 */
#include <linux/slab.h>

#include "mem/kinds.h"

static void *dma_key_map(struct rove_key *key, u64 offset, u32 *length, bool write)
{
	return (void *)(uintptr_t)offset;
}

static const struct rove_key_ops dma_key_ops = {
	.map = dma_key_map,
};

/* The DMA MR spans all kernel memory, and only the QPs of its kernel PD can name it. */
struct rove_key *rove_dma_key_create(struct ib_pd *pd, u32 access)
{
	struct rove_key *key = rove_key_alloc(sizeof(*key), &dma_key_ops, pd);

	if (!key)
		return ERR_PTR(-ENOMEM);
	key->immutable = true;
	key->access = access | ROVE_ACCESS_LOCAL_READ;
	key->length = U64_MAX;
	return key;
}

struct page_list {
	void **pages;
	u32 count;
	u32 page_shift;
	u32 offset;	/* of the first byte, in the first page */
};

/*
 * ib_map_mr_sg() fills the staged list, and IB_WR_REG_MR makes it the active
 * one. A client may stage the next registration while the last is still in use.
 */
struct fast_key {
	struct rove_key key;
	u32 max_pages;
	struct page_list staged;
	struct page_list active;	/* under the key's lock */
};

static struct fast_key *to_fast_key(struct rove_key *key)
{
	return container_of(key, struct fast_key, key);
}

static void *fast_key_map(struct rove_key *key, u64 offset, u32 *length, bool write)
{
	const struct page_list *active = &to_fast_key(key)->active;
	u64 page_size = BIT_ULL(active->page_shift), at = active->offset + offset;
	u64 in_page = at & (page_size - 1);

	*length = min_t(u64, *length, page_size - in_page);
	return active->pages[at >> active->page_shift] + in_page;
}

static void fast_key_invalidate(struct rove_key *key)
{
	lockdep_assert_held_write(&key->lock);

	key->access = 0;
}

static void fast_key_release(struct rove_key *key)
{
	kvfree(to_fast_key(key)->staged.pages);
	kvfree(to_fast_key(key)->active.pages);
}

static const struct rove_key_ops fast_key_ops = {
	.map = fast_key_map,
	.invalidate = fast_key_invalidate,
	.release = fast_key_release,
};

struct rove_key *rove_fast_key_create(struct ib_pd *pd, u32 max_pages)
{
	struct fast_key *fast = rove_key_alloc(sizeof(*fast), &fast_key_ops, pd);

	if (!fast)
		return ERR_PTR(-ENOMEM);
	fast->max_pages = max_pages;
	fast->staged.pages = kvcalloc(max_pages, sizeof(void *), GFP_KERNEL_ACCOUNT);
	fast->active.pages = kvcalloc(max_pages, sizeof(void *), GFP_KERNEL_ACCOUNT);
	if (!fast->staged.pages || !fast->active.pages) {
		rove_key_free(&fast->key);
		return ERR_PTR(-ENOMEM);
	}
	return &fast->key;
}

static int fast_key_stage_page(struct ib_mr *ibmr, u64 address)
{
	struct fast_key *fast = to_fast_key(to_rove_mr(ibmr)->key);

	if (fast->staged.count == fast->max_pages)
		return -ENOMEM;
	fast->staged.pages[fast->staged.count++] = (void *)(uintptr_t)address;
	return 0;
}

/* The map_mr_sg operation. */
int rove_fast_key_map_sg(struct ib_mr *ibmr, struct scatterlist *sg, int count,
			 unsigned int *sg_offset)
{
	struct rove_key *key = to_rove_mr(ibmr)->key;
	struct page_list *staged;
	int mapped;

	if (key->ops != &fast_key_ops || !is_power_of_2(ibmr->page_size))
		return -EINVAL;

	staged = &to_fast_key(key)->staged;
	staged->count = 0;
	mapped = ib_sg_to_pages(ibmr, sg, count, sg_offset, fast_key_stage_page);
	staged->page_shift = ilog2(ibmr->page_size);
	/* The offset is taken now, as the client may change the iova before it posts. */
	staged->offset = ibmr->iova & (ibmr->page_size - 1);
	return mapped;
}

static bool fast_key_activate(struct fast_key *fast, const struct rove_send_bind *request)
{
	const struct page_list *staged = &fast->staged;
	u64 size = (u64)staged->count << staged->page_shift;
	struct rove_key *key = &fast->key;

	if (request->length > size || request->length + staged->offset > size)
		return false;

	write_lock(&key->lock);
	memcpy(fast->active.pages, staged->pages, staged->count * sizeof(void *));
	fast->active.page_shift = staged->page_shift;
	fast->active.offset = staged->offset;
	key->iova = request->addr;
	key->length = request->length;
	key->access = request->access | ROVE_ACCESS_LOCAL_READ;
	WRITE_ONCE(key->value, request->key);
	write_unlock(&key->lock);
	return true;
}

/* Executes IB_WR_REG_MR. Only a kernel client's PD has such keys. */
bool rove_fast_key_register(struct rove_port *port, const struct ib_pd *pd,
			    const struct rove_send_bind *request)
{
	struct rove_key *key = rove_key_get(port, pd, request->key);
	bool done;

	if (!key)
		return false;
	done = key->ops == &fast_key_ops && fast_key_activate(to_fast_key(key), request);
	rove_key_put(key);
	return done;
}
