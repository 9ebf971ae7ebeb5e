// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "object/mr.h"
#include "verbs/device.h"
#include "verbs/udata.h"

/* The last three only permit or hint, so they ask nothing of the device. */
#define USER_ACCESS (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ | \
		     IB_ACCESS_REMOTE_ATOMIC | IB_ACCESS_MW_BIND | IB_ACCESS_HUGETLB | \
		     IB_ACCESS_OPTIONAL)

static struct ib_mr *hand_over(struct ib_pd *pd, struct rove_mr *mr)
{
	if (!IS_ERR(mr))
		return &mr->ibmr;
	rove_resource_return(pd->device, ROVE_RESOURCE_MR);
	return ERR_CAST(mr);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				 struct ib_udata *udata)
{
	int err;

	if (access & ~USER_ACCESS)
		return ERR_PTR(-EOPNOTSUPP);
	if (!length || iova + length - 1 < iova || offset_in_page(start ^ iova))
		return ERR_PTR(-EINVAL);
	err = rove_udata_read(udata, NULL, 0, 0) ?:
	      rove_resource_take(pd->device, ROVE_RESOURCE_MR);
	if (err)
		return ERR_PTR(err);

	return hand_over(pd, rove_mr_create_user(to_rove_port(pd->device), pd, start, length, iova,
						 access));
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

static int dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct ib_device *ibdev = ibmr->device;

	rove_mr_destroy(to_rove_port(ibdev), to_rove_mr(ibmr));
	rove_resource_return(ibdev, ROVE_RESOURCE_MR);
	return 0;
}

const struct ib_device_ops rove_mr_ops = {
	.reg_user_mr = reg_user_mr,
	.get_dma_mr = get_dma_mr,
	.dereg_mr = dereg_mr,
};
