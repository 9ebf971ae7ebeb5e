// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The connection manager creates and destroys address handles in atomic context. */
#include <rove/abi.h>

#include "verbs/device.h"
#include "verbs/objects.h"
#include "verbs/udata.h"

static int destroy_ah(struct ib_ah *ibah, u32 flags)
{
	struct rove_ah *ah = to_rove_ib_ah(ibah)->ah;

	/* A user's request has a copy of its handle, but not of the MAC address for RoCEv1. */
	if (ibah->uobject && ah->path.local.is_v1)
		rove_wait_for_posts_with_ah(to_rove_pd(ibah->pd), ah->id);
	rove_ah_destroy(to_rove_port(ibah->device), ah);
	rove_resource_return(to_rove_pd(ibah->pd)->user, ROVE_RESOURCE_AH);
	return 0;
}

static int create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	gfp_t gfp = init->flags & RDMA_CREATE_AH_SLEEPABLE ? GFP_KERNEL_ACCOUNT : GFP_ATOMIC;
	struct rove_create_ah_resp resp = {};
	struct rove_ah *ah;
	int err;

	err = rove_udata_read(udata, NULL, 0, sizeof(resp)) ?:
	      rove_resource_take(to_rove_pd(ibah->pd)->user, ROVE_RESOURCE_AH);
	if (err)
		return err;

	ah = rove_ah_create(to_rove_port(ibah->device), to_rove_pd(ibah->pd), init->ah_attr, udata,
			    gfp);
	if (IS_ERR(ah)) {
		rove_resource_return(to_rove_pd(ibah->pd)->user, ROVE_RESOURCE_AH);
		return PTR_ERR(ah);
	}
	to_rove_ib_ah(ibah)->ah = ah;

	resp.id = ah->id;
	resp.hop_limit = ah->path.hop_limit;
	err = rove_udata_write(udata, &resp, sizeof(resp));
	if (err)
		destroy_ah(ibah, 0);
	return err;
}

const struct ib_device_ops rove_ah_ops = {
	.create_ah = create_ah,
	.create_user_ah = create_ah,
	.destroy_ah = destroy_ah,
	INIT_RDMA_OBJ_SIZE(ib_ah, rove_ib_ah, ibah),
};
