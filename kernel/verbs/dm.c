// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Device memory, which here is ordinary pages. They are charged and mapped as a queue's are. */
#include "object/limits.h"
#include "verbs/device.h"
#include "verbs/objects.h"

static struct ib_dm *alloc_dm(struct ib_device *ibdev, struct ib_ucontext *ucontext,
			      struct ib_dm_alloc_attr *attr, struct uverbs_attr_bundle *attrs)
{
	struct rove_user *user = to_rove_context(ucontext)->user;
	struct rove_dm *dm;
	int err;

	if (!attr->length || attr->length > ROVE_MAX_DM_BYTES || attr->alignment > PAGE_SHIFT)
		return ERR_PTR(-EINVAL);
	err = rove_resources_take(user, ROVE_RESOURCE_DM_PAGE, PFN_UP(attr->length));
	if (err)
		return ERR_PTR(err);

	dm = kzalloc(sizeof(*dm), GFP_KERNEL_ACCOUNT);
	if (!dm)
		goto free;
	dm->buf = rove_ring_buf_create(ucontext, attr->length);
	if (!dm->buf)
		goto free;
	dm->user = user;
	return &dm->ibdm;

free:
	kfree(dm);
	rove_resources_return(user, ROVE_RESOURCE_DM_PAGE, PFN_UP(attr->length));
	return ERR_PTR(-ENOMEM);
}

/* ib_core has seen that no MR uses it. */
static int dealloc_dm(struct ib_dm *ibdm, struct uverbs_attr_bundle *attrs)
{
	struct rove_dm *dm = to_rove_dm(ibdm);

	rove_resources_return(dm->user, ROVE_RESOURCE_DM_PAGE, dm->buf->page_count);
	rove_ring_buf_destroy(dm->buf);
	kfree(dm);
	return 0;
}

const struct ib_device_ops rove_dm_ops = {
	.alloc_dm = alloc_dm,
	.dealloc_dm = dealloc_dm,
};
