// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* User contexts, and protection and XRC domains. */
#include "object/ring_buf.h"
#include "verbs/device.h"
#include "verbs/objects.h"
#include "verbs/udata.h"

static int alloc_ucontext(struct ib_ucontext *ucontext, struct ib_udata *udata)
{
	struct rove_context *context = to_rove_context(ucontext);
	int err = rove_udata_read(udata, NULL, 0, 0);

	if (err)
		return err;

	rove_context_init(context);
	context->user = rove_user_get_current(&to_rove_port(ucontext->device)->users);
	return context->user ? 0 : -ENOMEM;
}

/* Lets another process import the context. */
static int query_ucontext(struct ib_ucontext *ucontext, struct uverbs_attr_bundle *attrs)
{
	return 0;
}

static void dealloc_ucontext(struct ib_ucontext *ucontext)
{
	rove_context_release(to_rove_context(ucontext));
	rove_user_put(to_rove_context(ucontext)->user);
}

/*
 * This does nothing. That rove has the operation tells ib_core that it may remove the device under
 * running programs.
 */
static void disassociate_ucontext(struct ib_ucontext *ucontext)
{
}

/*
 * ib_core charges no cgroup for an object or its handle. Every other kind of object has as much
 * state of rove's, which is charged. A domain has none, so this allocation stands in for it.
 * *@charge gets what to give to domain_uncharge().
 */
static int domain_charge(struct rove_user *user, enum rove_resource kind, size_t size,
			 void **charge)
{
	int err = rove_resource_take(user, kind);

	if (err)
		return err;
	*charge = kmalloc(size + sizeof(struct ib_uobject),
			  GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN);
	if (!*charge)
		rove_resource_return(user, kind);
	return *charge ? 0 : -ENOMEM;
}

static void domain_uncharge(struct rove_user *user, enum rove_resource kind, void *charge)
{
	kfree(charge);
	rove_resource_return(user, kind);
}

static int alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct rove_pd *pd = to_rove_pd(ibpd);
	int err = rove_udata_read(udata, NULL, 0, 0);

	if (err)
		return err;
	xa_init_flags(&pd->qps, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_BH | XA_FLAGS_ACCOUNT);
	pd->user = rove_udata_user(ibpd->device, udata);
	return domain_charge(pd->user, ROVE_RESOURCE_PD, sizeof(*pd), &pd->memcg_charge);
}

static int dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct rove_pd *pd = to_rove_pd(ibpd);

	xa_destroy(&pd->qps);
	domain_uncharge(pd->user, ROVE_RESOURCE_PD, pd->memcg_charge);
	return 0;
}

/* Other processes may keep it open after its maker's context has gone, so it holds its user. */
static int alloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata)
{
	struct rove_xrcd *xrcd = to_rove_xrcd(ibxrcd);
	int err = udata ? rove_udata_read(udata, NULL, 0, 0) : -EOPNOTSUPP;

	if (err)
		return err;
	xrcd->user = rove_user_get_current(&to_rove_port(ibxrcd->device)->users);
	if (!xrcd->user)
		return -ENOMEM;
	err = domain_charge(xrcd->user, ROVE_RESOURCE_XRCD, sizeof(*xrcd), &xrcd->memcg_charge);
	if (err)
		rove_user_put(xrcd->user);
	return err;
}

static int dealloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata)
{
	struct rove_xrcd *xrcd = to_rove_xrcd(ibxrcd);

	domain_uncharge(xrcd->user, ROVE_RESOURCE_XRCD, xrcd->memcg_charge);
	rove_user_put(xrcd->user);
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
	INIT_RDMA_OBJ_SIZE(ib_ucontext, rove_context, ucontext),
	INIT_RDMA_OBJ_SIZE(ib_pd, rove_pd, ibpd),
	INIT_RDMA_OBJ_SIZE(ib_xrcd, rove_xrcd, ibxrcd),
};
