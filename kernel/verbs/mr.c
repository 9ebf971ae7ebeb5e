// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Memory regions and windows. */
#include "compat/rdma.h"
#include "object/limits.h"
#include "object/mr.h"
#include "object/mw.h"
#include "verbs/device.h"
#include "verbs/plug.h"
#include "verbs/udata.h"

/* Huge pages and the optional flags are hints, which ask nothing of the device. */
#define USER_ACCESS (ROVE_ACCESS_WRITES | IB_ACCESS_REMOTE_READ | IB_ACCESS_MW_BIND | \
		     IB_ZERO_BASED | IB_ACCESS_ON_DEMAND | ROVE_ACCESS_FLUSH | \
		     IB_ACCESS_HUGETLB | IB_ACCESS_OPTIONAL)

static struct ib_mr *hand_over(struct ib_pd *pd, struct rove_mr *mr)
{
	if (!IS_ERR(mr))
		return &mr->ibmr;
	rove_resource_return(pd->device, ROVE_RESOURCE_MR);
	return ERR_CAST(mr);
}

static struct rove_mr *register_range(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				      struct ib_udata *udata, const struct rove_mr *old)
{
	bool implicit = (access & IB_ACCESS_ON_DEMAND) && !start && length == U64_MAX;
	int err;

	if ((access & ~USER_ACCESS) || implicit)
		return ERR_PTR(-EOPNOTSUPP);
	if (access & IB_ZERO_BASED)
		iova = 0;
	if (!length || iova + length - 1 < iova)
		return ERR_PTR(-EINVAL);
	err = rove_udata_read(udata, NULL, 0, 0);
	if (err)
		return ERR_PTR(err);

	/* Pinned pages and queues share one limit. */
	if (udata)
		rove_context_settle(to_rove_context(rove_udata_context(udata)));
	return rove_mr_create_user(to_rove_port(pd->device), pd, start, length, iova, access, old);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				 struct ib_dmah *dmah, struct ib_udata *udata)
{
	int err = rove_resource_take(pd->device, ROVE_RESOURCE_MR);

	if (err)
		return ERR_PTR(err);
	return hand_over(pd, register_range(pd, start, length, iova, access, udata, NULL));
}

/* It makes a new MR with the same key, and ib_core destroys the old. A failure leaves that. */
static struct ib_mr *rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length, u64 iova,
				   int access, struct ib_pd *pd, struct ib_udata *udata)
{
	struct rove_mr *old = to_rove_mr(ibmr);
	struct rove_mr *new;

	if (!(flags & IB_MR_REREG_TRANS)) {
		start = old->start;
		length = old->key->length;
		iova = old->key->iova;
	}
	if (!(flags & IB_MR_REREG_ACCESS))
		access = old->key->access & USER_ACCESS;

	/* ib_core could not cope with the old one refusing to go. */
	rove_plugs_flush(ibmr->pd);
	if (!rove_mr_forbid_windows(old))
		return ERR_PTR(-EBUSY);
	new = register_range(pd, start, length, iova, access, udata, old);
	if (IS_ERR(new)) {
		rove_mr_allow_windows(old);
		return ERR_CAST(new);
	}
	old->replaced = true;
	return &new->ibmr;
}

static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
	int err;

	/* Remote access would open all kernel memory to the network. */
	if (access & ~(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_OPTIONAL))
		return ERR_PTR(-EOPNOTSUPP);
	err = rove_resource_take(pd->device, ROVE_RESOURCE_MR);
	if (err)
		return ERR_PTR(err);

	return hand_over(pd, rove_mr_create_dma(to_rove_port(pd->device), pd, access));
}

static struct ib_mr *alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	int err;

	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);
	if (max_pages > ROVE_MAX_FAST_PAGES)
		return ERR_PTR(-EINVAL);
	err = rove_resource_take(pd->device, ROVE_RESOURCE_MR);
	if (err)
		return ERR_PTR(err);

	return hand_over(pd, rove_mr_create_fast(to_rove_port(pd->device), pd, max_pages));
}

static int map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int count, unsigned int *sg_offset)
{
	return rove_mr_map(to_rove_mr(ibmr), sg, count, sg_offset);
}

/* When a process exits, ib_core comes back to a busy MR after it has destroyed the windows. */
static int dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct ib_device *ibdev = ibmr->device;
	struct rove_mr *mr = to_rove_mr(ibmr);
	bool counted = !mr->replaced;

	if (udata)
		rove_plugs_flush(ibmr->pd);
	if (!rove_mr_forbid_windows(mr))
		return -EBUSY;
	rove_mr_destroy(to_rove_port(ibdev), mr);
	if (counted)
		rove_resource_return(ibdev, ROVE_RESOURCE_MR);
	return 0;
}

static int prefetch_key(const struct rove_key *key, const struct ib_sge *sge,
			enum rove_fault_kind kind)
{
	if (!key->paging || key->value != sge->lkey)
		return -EINVAL;
	if (kind == ROVE_FAULT_WRITE && !(key->access & IB_ACCESS_LOCAL_WRITE))
		return -EPERM;
	if (!rove_key_covers(key, sge->addr, sge->length))
		return -EFAULT;
	return rove_paging_fault(key->paging, sge->addr - key->iova + key->offset, sge->length,
				 kind);
}

static int prefetch_sge(struct ib_pd *pd, const struct ib_sge *sge, enum rove_fault_kind kind)
{
	struct rove_key *key;
	int err;

	rcu_read_lock();
	key = rove_key_get(to_rove_port(pd->device), pd, sge->lkey);
	rcu_read_unlock();
	if (!key)
		return -ENOENT;
	err = prefetch_key(key, sge, kind);
	rove_key_put(key);
	/* The process has changed those pages meanwhile, and this was only advice. */
	return err == -EBUSY ? 0 : err;
}

/* The work is always done before returning, whether or not the flags ask for that. */
static int advise_mr(struct ib_pd *pd, enum ib_uverbs_advise_mr_advice advice, u32 flags,
		     struct ib_sge *sges, u32 count, struct uverbs_attr_bundle *attrs)
{
	static const enum rove_fault_kind kinds[] = {
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH] = ROVE_FAULT_READ,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE] = ROVE_FAULT_WRITE,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT] = ROVE_FAULT_NEVER,
	};
	int err = 0;
	u32 i;

	if (advice >= ARRAY_SIZE(kinds))
		return -EOPNOTSUPP;
	for (i = 0; i < count && !err; i++)
		err = prefetch_sge(pd, &sges[i], kinds[advice]);
	return err;
}

static int alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	int err = rove_udata_read(udata, NULL, 0, 0) ?:
		  rove_resource_take(ibmw->device, ROVE_RESOURCE_MW);

	if (err)
		return err;
	err = rove_mw_init(to_rove_mw(ibmw), to_rove_port(ibmw->device));
	if (err)
		rove_resource_return(ibmw->device, ROVE_RESOURCE_MW);
	return err;
}

static int dealloc_mw(struct ib_mw *ibmw)
{
	rove_plugs_flush(ibmw->pd);
	rove_mw_release(to_rove_mw(ibmw), to_rove_port(ibmw->device));
	rove_resource_return(ibmw->device, ROVE_RESOURCE_MW);
	return 0;
}

const struct ib_device_ops rove_mr_ops = {
	.reg_user_mr = reg_user_mr,
	.rereg_user_mr = rereg_user_mr,
	.get_dma_mr = get_dma_mr,
	.alloc_mr = alloc_mr,
	.map_mr_sg = map_mr_sg,
	.dereg_mr = dereg_mr,
	.advise_mr = advise_mr,
	.alloc_mw = alloc_mw,
	.dealloc_mw = dealloc_mw,
	INIT_RDMA_OBJ_SIZE(ib_mw, rove_mw, ibmw),
};
