// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* User contexts, and protection and XRC domains. */
#include "object/ring_buf.h"
#include "verbs/device.h"
#include "verbs/udata.h"

static int alloc_ucontext(struct ib_ucontext *ucontext, struct ib_udata *udata)
{
	struct rove_alloc_context_resp resp = {};
	struct rove_alloc_context_req req;

	rove_context_init(to_rove_context(ucontext));
	return rove_udata_read(udata, &req, sizeof(req), sizeof(resp)) ?:
	       rove_udata_write(udata, &resp, sizeof(resp));
}

/* Lets another process import the context. */
static int query_ucontext(struct ib_ucontext *ucontext, struct uverbs_attr_bundle *attrs)
{
	return 0;
}

static void dealloc_ucontext(struct ib_ucontext *ucontext)
{
	rove_context_release(to_rove_context(ucontext));
}

/* That it exists tells ib_core to remove the device under running programs. */
static void disassociate_ucontext(struct ib_ucontext *ucontext)
{
}

static int alloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return rove_udata_read(udata, NULL, 0, 0) ?:
	       rove_resource_take(pd->device, ROVE_RESOURCE_PD);
}

static int dealloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	rove_resource_return(pd->device, ROVE_RESOURCE_PD);
	return 0;
}

static int alloc_xrcd(struct ib_xrcd *xrcd, struct ib_udata *udata)
{
	return rove_udata_read(udata, NULL, 0, 0);
}

static int dealloc_xrcd(struct ib_xrcd *xrcd, struct ib_udata *udata)
{
	return 0;
}

const struct ib_device_ops rove_context_ops = {
	.alloc_ucontext = alloc_ucontext,
	.query_ucontext = query_ucontext,
	.dealloc_ucontext = dealloc_ucontext,
	.disassociate_ucontext = disassociate_ucontext,
	.mmap = rove_ring_buf_mmap,
	.mmap_free = rove_ring_buf_mmap_free,
	.alloc_pd = alloc_pd,
	.dealloc_pd = dealloc_pd,
	.alloc_xrcd = alloc_xrcd,
	.dealloc_xrcd = dealloc_xrcd,
	.size_ib_xrcd = sizeof(struct ib_xrcd),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, rove_context, ucontext),
	.size_ib_pd = sizeof(struct ib_pd),
};
