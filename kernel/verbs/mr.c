// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Memory regions and windows. */
#include "compat/rdma.h"
#include "mem/kinds.h"
#include "object/limits.h"
#include "verbs/device.h"
#include "verbs/objects.h"
#include "verbs/udata.h"

/* Huge pages and the optional flags are hints, which ask nothing of the device. */
#define USER_ACCESS (ROVE_ACCESS_WRITES | IB_ACCESS_REMOTE_READ | IB_ACCESS_MW_BIND | \
		     IB_ZERO_BASED | IB_ACCESS_ON_DEMAND | ROVE_ACCESS_FLUSH | \
		     IB_ACCESS_HUGETLB | IB_ACCESS_OPTIONAL)

struct rove_mw {
	struct ib_mw ibmw;
	struct rove_key *key;
};

/*
 * Makes an MR of @key, which may be an ERR_PTR(), and is freed on failure. The MR
 * takes over the lkey and rkey of @old, if there is one.
 */
static struct ib_mr *mr_create(struct ib_pd *pd, struct rove_key *key, const struct rove_mr *old)
{
	struct rove_port *port = to_rove_port(pd->device);
	struct rove_mr *mr;
	int err = -ENOMEM;

	if (IS_ERR(key))
		return ERR_CAST(key);
	mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	if (!mr)
		goto free;

	if (old) {
		err = rove_injects_refusal(port, 0, ROVE_RESOURCE_MR);
		if (err)
			goto free;
		rove_key_replace(port, key, old->key);
	} else {
		err = rove_resource_take(key->user, ROVE_RESOURCE_MR);
		if (err)
			goto free;
		err = rove_key_publish(port, key);
		if (err)
			goto return_resource;
	}
	mr->key = key;
	mr->ibmr.lkey = key->value;
	mr->ibmr.rkey = key->value;
	return &mr->ibmr;

return_resource:
	rove_resource_return(key->user, ROVE_RESOURCE_MR);
free:
	kfree(mr);
	rove_key_free(key);
	return ERR_PTR(err);
}

static struct rove_key *user_key_create(struct ib_pd *pd, const struct rove_user_range *range,
					const struct rove_key *same_range)
{
	if (!(range->access & IB_ACCESS_ON_DEMAND) || !range->length)
		return rove_pinned_key_create(to_rove_port(pd->device), pd, range, same_range);
	if (IS_ENABLED(CONFIG_INFINIBAND_ON_DEMAND_PAGING))
		return rove_odp_key_create(pd, range);
	return ERR_PTR(-EOPNOTSUPP);
}

/*
 * Registers a user's MR. It replaces @old, if there is one, and has the same memory if it
 * @keeps_pages.
 */
static struct ib_mr *user_mr_create(struct ib_pd *pd, struct rove_user_range range,
				    struct ib_udata *udata, const struct rove_mr *old,
				    bool keeps_pages)
{
	u64 length = range.length;
	struct ib_mr *ibmr;
	int err;

	if (range.access & ~USER_ACCESS)
		return ERR_PTR(-EOPNOTSUPP);
	/* Implicit paging: one key for the whole address space. */
	if ((range.access & IB_ACCESS_ON_DEMAND) && !range.start && !range.iova &&
	    length == U64_MAX)
		range.length = TASK_SIZE_MAX;
	if (range.access & IB_ZERO_BASED)
		range.iova = 0;
	if (range.length && range.iova + range.length - 1 < range.iova)
		return ERR_PTR(-EINVAL);
	err = rove_udata_read(udata, NULL, 0, 0);
	if (err)
		return ERR_PTR(err);

	/* Pinned pages share RLIMIT_MEMLOCK with queues, some of which may have been unmapped. */
	if (udata)
		rove_context_reap(to_rove_context(rove_udata_context(udata)));
	ibmr = mr_create(pd, user_key_create(pd, &range, keeps_pages ? old->key : NULL), old);
	if (!IS_ERR(ibmr)) {
		to_rove_mr(ibmr)->start = range.start;
		to_rove_mr(ibmr)->is_in_process = true;
		ibmr->iova = range.iova;
		ibmr->length = length;
	}
	return ibmr;
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				 struct ib_dmah *dmah, struct ib_udata *udata)
{
	struct rove_user_range range = { start, length, iova, access };

	return user_mr_create(pd, range, udata, NULL, false);
}

/* A dma-buf and device memory are always resident, so they cannot be on-demand. */
static int mr_check_resident(struct rove_user_range *range)
{
	if (range->access & (~USER_ACCESS | IB_ACCESS_ON_DEMAND))
		return -EOPNOTSUPP;
	if (range->access & IB_ZERO_BASED)
		range->iova = 0;
	return range->length && range->iova + range->length - 1 < range->iova ? -EINVAL : 0;
}

static struct ib_mr *mr_create_resident(struct ib_pd *pd, struct rove_key *key)
{
	struct ib_mr *ibmr = mr_create(pd, key, NULL);

	if (!IS_ERR(ibmr)) {
		ibmr->iova = key->iova;
		ibmr->length = key->length;
	}
	return ibmr;
}

static struct ib_mr *reg_user_mr_dmabuf(struct ib_pd *pd, u64 offset, u64 length, u64 iova, int fd,
					int access, struct ib_dmah *dmah,
					struct uverbs_attr_bundle *attrs)
{
	struct rove_user_range range = { offset, length, iova, access };
	/* With no descriptor, NCCL and UCX are asking whether a GPU's memory can be used. */
	int err = fd < 0 ? -EOPNOTSUPP : mr_check_resident(&range);

	return err ? ERR_PTR(err) : mr_create_resident(pd, rove_dmabuf_key_create(pd, &range, fd));
}

/* ib_core has checked the range, and that it is zero-based. */
static struct ib_mr *reg_dm_mr(struct ib_pd *pd, struct ib_dm *dm, struct ib_dm_mr_attr *attr,
			       struct uverbs_attr_bundle *attrs)
{
	struct rove_user_range range = { attr->offset, attr->length, 0, attr->access_flags };
	void *bytes = to_rove_dm(dm)->buf->base + attr->offset;
	int err = mr_check_resident(&range);

	return err ? ERR_PTR(err) : mr_create_resident(pd, rove_dm_key_create(pd, &range, bytes));
}

/* This makes a new MR with the same keys, and ib_core then destroys the old one. */
static struct ib_mr *rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length, u64 iova,
				   int access, struct ib_pd *pd, struct ib_udata *udata)
{
	struct rove_user_range range = { start, length, iova, access };
	struct rove_mr *old = to_rove_mr(ibmr);
	struct ib_mr *new;

	if (!old->is_in_process)
		return ERR_PTR(-EOPNOTSUPP);
	if (!(flags & IB_MR_REREG_TRANS))
		range = (struct rove_user_range){ old->start, old->key->length, old->key->iova };
	range.access = flags & IB_MR_REREG_ACCESS ? access : old->key->access & USER_ACCESS;

	rove_wait_for_posts_with_key(to_rove_pd(ibmr->pd), ibmr->lkey);
	/*
	 * Check for bound windows now, because ib_core could not cope if dereg_mr() refused to
	 * destroy the old MR.
	 */
	if (!rove_key_forbid_windows(old->key))
		return ERR_PTR(-EBUSY);
	new = user_mr_create(pd, range, udata, old, !(flags & IB_MR_REREG_TRANS));
	if (IS_ERR(new))
		rove_key_allow_windows(old->key);
	else
		old->replaced = true;
	return new;
}

static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
	static const char global_rkey[] =
		"a global rkey, which would open all memory to the network; "
		"use register_always=Y for nvme-rdma, or connRDMAKeyType=register for BeeGFS";

	if (access & ~(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_OPTIONAL))
		return ERR_PTR(rove_refuse_client(pd->device, global_rkey));
	return mr_create(pd, rove_dma_key_create(pd, access), NULL);
}

static struct ib_mr *alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(rove_refuse_client(pd->device, "an MR with gaps or signatures"));
	if (max_pages > ROVE_MAX_FAST_PAGES)
		return ERR_PTR(-EINVAL);
	return mr_create(pd, rove_fast_key_create(pd, max_pages), NULL);
}

/* When a process exits, ib_core comes back to a busy MR after it has destroyed the windows. */
static int dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct rove_mr *mr = to_rove_mr(ibmr);

	if (udata && !mr->replaced)
		rove_wait_for_posts_with_key(to_rove_pd(ibmr->pd), ibmr->lkey);
	if (!rove_key_forbid_windows(mr->key))
		return -EBUSY;
	rove_key_unpublish(to_rove_port(ibmr->device), mr->key);
	rove_key_free(mr->key);
	if (!mr->replaced)
		rove_resource_return(to_rove_pd(ibmr->pd)->user, ROVE_RESOURCE_MR);
	kfree(mr);
	return 0;
}

/* The work is always done before returning, whether or not the flags ask for that. */
static int advise_mr(struct ib_pd *pd, enum ib_uverbs_advise_mr_advice advice, u32 flags,
		     struct ib_sge *sges, u32 count, struct uverbs_attr_bundle *attrs)
{
	static const enum rove_fault_mode modes[] = {
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH] = ROVE_FAULT_READ,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE] = ROVE_FAULT_WRITE,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT] = ROVE_FAULT_NEVER,
	};
	int err = 0;
	u32 i;

	if (advice >= ARRAY_SIZE(modes))
		return -EOPNOTSUPP;
	for (i = 0; i < count && !err; i++)
		err = rove_key_prefetch(to_rove_port(pd->device), pd, &sges[i], modes[advice]);
	return err;
}

static int mw_create_key(struct rove_mw *mw)
{
	int err;

	mw->key = rove_window_key_create(mw->ibmw.pd, mw->ibmw.type);
	if (IS_ERR(mw->key))
		return PTR_ERR(mw->key);
	err = rove_key_publish(to_rove_port(mw->ibmw.device), mw->key);
	if (err)
		rove_key_free(mw->key);
	else
		mw->ibmw.rkey = mw->key->value;
	return err;
}

static int alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	int err = rove_udata_read(udata, NULL, 0, 0) ?:
		  rove_resource_take(to_rove_pd(ibmw->pd)->user, ROVE_RESOURCE_MW);

	if (err)
		return err;
	err = mw_create_key(container_of(ibmw, struct rove_mw, ibmw));
	if (err)
		rove_resource_return(to_rove_pd(ibmw->pd)->user, ROVE_RESOURCE_MW);
	return err;
}

static int dealloc_mw(struct ib_mw *ibmw)
{
	struct rove_key *key = container_of(ibmw, struct rove_mw, ibmw)->key;

	rove_wait_for_posts_with_key(to_rove_pd(ibmw->pd), ibmw->rkey);
	rove_key_unpublish(to_rove_port(ibmw->device), key);
	rove_key_free(key);
	rove_resource_return(to_rove_pd(ibmw->pd)->user, ROVE_RESOURCE_MW);
	return 0;
}

const struct ib_device_ops rove_mr_ops = {
	.reg_user_mr = reg_user_mr,
	.reg_user_mr_dmabuf = reg_user_mr_dmabuf,
	.reg_dm_mr = reg_dm_mr,
	.rereg_user_mr = rereg_user_mr,
	.get_dma_mr = get_dma_mr,
	.alloc_mr = alloc_mr,
	.map_mr_sg = rove_fast_key_map_sg,
	.dereg_mr = dereg_mr,
	.advise_mr = advise_mr,
	.alloc_mw = alloc_mw,
	.dealloc_mw = dealloc_mw,
	INIT_RDMA_OBJ_SIZE(ib_mw, rove_mw, ibmw),
};
