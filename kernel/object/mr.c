// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/random.h>
#include <linux/slab.h>
#include <rdma/ib_umem.h>

#include "object/mr.h"

#ifndef CONFIG_INFINIBAND_VIRT_DMA
#error "rove needs every page to have a kernel address (CONFIG_INFINIBAND_VIRT_DMA)"
#endif

#define KEY_TAG_BITS	8

static struct rove_mr *mr_alloc(const struct ib_pd *pd, u64 iova, u64 length, u32 access)
{
	struct rove_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);

	if (!mr)
		return NULL;
	rove_users_init(&mr->users);
	mr->pd = pd;
	mr->iova = iova;
	mr->length = length;
	mr->access = access;
	return mr;
}

static void mr_free(struct rove_mr *mr)
{
	kvfree(mr->pages);
	ib_umem_release(mr->umem);
	kfree_rcu(mr, rcu);
}

/* Return: @mr with its key, or an ERR_PTR() with @mr freed. */
static struct rove_mr *mr_publish(struct rove_port *port, struct rove_mr *mr)
{
	u32 id;
	int err = rove_table_reserve_random(&port->mrs, &id, GFP_KERNEL);

	if (err) {
		mr_free(mr);
		return ERR_PTR(err);
	}
	mr->key = id << KEY_TAG_BITS | get_random_u8();
	mr->ibmr.lkey = mr->key;
	mr->ibmr.rkey = mr->key;
	rove_table_publish(&port->mrs, id, mr);
	return mr;
}

static int pin_pages(struct rove_mr *mr, struct ib_device *ibdev, u64 start)
{
	struct ib_umem *umem = ib_umem_get(ibdev, start, mr->length, mr->access);
	struct sg_page_iter iter;
	size_t count = 0;

	if (IS_ERR(umem))
		return PTR_ERR(umem);
	mr->umem = umem;
	mr->first_page_offset = ib_umem_offset(umem);

	mr->pages = kvmalloc_array(ib_umem_num_pages(umem), sizeof(*mr->pages),
				   GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!mr->pages)
		return -ENOMEM;
	for_each_sgtable_page(&umem->sgt_append.sgt, &iter, 0)
		mr->pages[count++] = page_address(sg_page_iter_page(&iter));
	return 0;
}

struct rove_mr *rove_mr_create_user(struct rove_port *port, struct ib_pd *pd, u64 start,
				    u64 length, u64 iova, u32 access)
{
	struct rove_mr *mr = mr_alloc(pd, iova, length, access);
	int err;

	if (!mr)
		return ERR_PTR(-ENOMEM);
	err = pin_pages(mr, pd->device, start);
	if (err) {
		mr_free(mr);
		return ERR_PTR(err);
	}
	return mr_publish(port, mr);
}

/* It spans all kernel memory, and only the QPs of its kernel PD can name it. */
struct rove_mr *rove_mr_create_dma(struct rove_port *port, struct ib_pd *pd, u32 access)
{
	struct rove_mr *mr = mr_alloc(pd, 0, U64_MAX, access);

	return mr ? mr_publish(port, mr) : ERR_PTR(-ENOMEM);
}

/* No skb refers to registered memory, so the wait does not depend on the network. */
void rove_mr_destroy(struct rove_port *port, struct rove_mr *mr)
{
	rove_table_remove(&port->mrs, mr->key >> KEY_TAG_BITS);
	rove_users_drain(&mr->users);
	mr_free(mr);
}

/* Return: the MR with this key in this PD, to be rove_mr_put(), or NULL. */
struct rove_mr *rove_mr_get(struct rove_port *port, const struct ib_pd *pd, u32 key)
{
	struct rove_mr *mr;

	rcu_read_lock();
	mr = rove_table_find(&port->mrs, key >> KEY_TAG_BITS);
	if (mr && (mr->key != key || mr->pd != pd || !rove_users_enter(&mr->users)))
		mr = NULL;
	rcu_read_unlock();
	return mr;
}
