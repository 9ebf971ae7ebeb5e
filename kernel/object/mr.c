// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/slab.h>

#include "compat/rdma.h"
#include "object/mr.h"

#ifndef CONFIG_INFINIBAND_VIRT_DMA
#error "rove needs every page to have a kernel address (CONFIG_INFINIBAND_VIRT_DMA)"
#endif

static struct rove_mr *mr_alloc(const struct ib_pd *pd, enum rove_key_kind kind)
{
	struct rove_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);

	if (!mr)
		return NULL;
	mr->key = rove_key_create(pd, kind);
	if (!mr->key) {
		kfree(mr);
		return NULL;
	}
	return mr;
}

static void mr_free(struct rove_mr *mr)
{
	struct rove_key *key = mr->key;

	if (key->paging)
		rove_paging_destroy(key->paging);
	ib_umem_release(mr->umem);
	kvfree(key->pages);
	kvfree(key->staged);
	rove_key_free(key);
	kfree(mr);
}

/*
 * Ends a creation whose result so far is @err. The new MR takes over the key of
 * @old, if there is one. Return: @mr, or an ERR_PTR() with @mr freed.
 */
static struct rove_mr *mr_finish(struct rove_port *port, struct rove_mr *mr,
				 const struct rove_mr *old, int err)
{
	if (!err && old)
		rove_key_supersede(port, mr->key, old->key);
	else if (!err)
		err = rove_key_publish(port, mr->key);
	if (err) {
		mr_free(mr);
		return ERR_PTR(err);
	}
	mr->ibmr.lkey = mr->key->value;
	mr->ibmr.rkey = mr->key->value;
	return mr;
}

static int alloc_pages_array(struct rove_key *key, size_t count)
{
	key->pages = kvmalloc_array(count, sizeof(*key->pages), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	return key->pages ? 0 : -ENOMEM;
}

static int pin_pages(struct rove_mr *mr, struct ib_device *ibdev, u32 access)
{
	struct ib_umem *umem = ib_umem_get_va(ibdev, mr->start, mr->key->length, access);
	struct sg_page_iter iter;
	size_t count = 0;

	if (IS_ERR(umem))
		return PTR_ERR(umem);
	mr->umem = umem;

	if (alloc_pages_array(mr->key, ib_umem_num_pages(umem)))
		return -ENOMEM;
	for_each_sgtable_page(&umem->sgt_append.sgt, &iter, 0)
		mr->key->pages[count++] = page_address(sg_page_iter_page(&iter));
	return 0;
}

static int start_paging(struct rove_mr *mr)
{
	struct rove_paging *paging = rove_paging_create(mr->start, mr->key->length, &mr->key->lock);

	if (IS_ERR(paging))
		return PTR_ERR(paging);
	mr->key->paging = paging;
	return 0;
}

struct rove_mr *rove_mr_create_user(struct rove_port *port, struct ib_pd *pd, u64 start,
				    u64 length, u64 iova, u32 access, const struct rove_mr *old)
{
	bool paged = access & IB_ACCESS_ON_DEMAND;
	struct rove_mr *mr = mr_alloc(pd, paged ? ROVE_KEY_PAGED : ROVE_KEY_PINNED);

	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->start = start;
	mr->ibmr.iova = iova;
	mr->ibmr.length = length;
	mr->key->access = access | ROVE_ACCESS_LOCAL_READ;
	mr->key->iova = iova;
	mr->key->length = length;
	mr->key->offset = offset_in_page(start);
	return mr_finish(port, mr, old,
			 paged ? start_paging(mr) : pin_pages(mr, pd->device, access));
}

/* It spans all kernel memory, and only the QPs of its kernel PD can name it. */
struct rove_mr *rove_mr_create_dma(struct rove_port *port, struct ib_pd *pd, u32 access)
{
	struct rove_mr *mr = mr_alloc(pd, ROVE_KEY_DMA);

	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->key->access = access | ROVE_ACCESS_LOCAL_READ;
	mr->key->length = U64_MAX;
	return mr_finish(port, mr, NULL, 0);
}

struct rove_mr *rove_mr_create_fast(struct rove_port *port, struct ib_pd *pd, u32 max_pages)
{
	struct rove_mr *mr = mr_alloc(pd, ROVE_KEY_FAST);
	struct rove_page_list *staged;

	if (!mr)
		return ERR_PTR(-ENOMEM);
	staged = kvzalloc(struct_size(staged, pages, max_pages), GFP_KERNEL);
	if (staged)
		staged->capacity = max_pages;
	mr->key->staged = staged;
	return mr_finish(port, mr, NULL, staged ? alloc_pages_array(mr->key, max_pages) : -ENOMEM);
}

/* After rove_mr_forbid_windows(). */
void rove_mr_destroy(struct rove_port *port, struct rove_mr *mr)
{
	rove_key_unpublish(port, mr->key);
	mr_free(mr);
}

static int stage_page(struct ib_mr *ibmr, u64 address)
{
	struct rove_page_list *staged = to_rove_mr(ibmr)->key->staged;

	if (staged->count == staged->capacity)
		return -ENOMEM;
	staged->pages[staged->count++] = (void *)(uintptr_t)address;
	return 0;
}

/* The registration in force keeps its pages until the next one is executed. */
int rove_mr_map(struct rove_mr *mr, struct scatterlist *sg, int count, unsigned int *sg_offset)
{
	struct rove_page_list *staged = mr->key->staged;
	u32 page_size = mr->ibmr.page_size;
	int mapped;

	if (!staged || !is_power_of_2(page_size))
		return -EINVAL;

	staged->count = 0;
	mapped = ib_sg_to_pages(&mr->ibmr, sg, count, sg_offset, stage_page);
	staged->page_shift = ilog2(page_size);
	/* Taken now, as the client may change the iova before it posts. */
	staged->offset = mr->ibmr.iova & (page_size - 1);
	return mapped;
}

static bool register_staged(struct rove_key *key, const struct rove_send_bind *request)
{
	const struct rove_page_list *staged = key->staged;

	if (!staged || request->length > ((u64)staged->count << staged->page_shift) ||
	    request->length + staged->offset > ((u64)staged->count << staged->page_shift))
		return false;

	write_lock(&key->lock);
	memcpy(key->pages, staged->pages, staged->count * sizeof(*key->pages));
	key->page_shift = staged->page_shift;
	key->offset = staged->offset;
	key->iova = request->addr;
	key->length = request->length;
	key->access = request->access | ROVE_ACCESS_LOCAL_READ;
	WRITE_ONCE(key->value, request->key);
	write_unlock(&key->lock);
	return true;
}

/* Executes IB_WR_REG_MR, under RCU with BHs off. Only a kernel PD has fast MRs. */
bool rove_mr_register(struct rove_port *port, const struct ib_pd *pd,
		      const struct rove_send_bind *request)
{
	struct rove_key *key = rove_key_get(port, pd, request->key);
	bool done;

	if (!key)
		return false;
	done = register_staged(key, request);
	rove_key_put(key);
	return done;
}
