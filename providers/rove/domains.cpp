// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Protection, thread, parent and XRC domains. Thread and parent domains exist only in the provider.
#include "domains.hpp"

#include "command.hpp"
#include "verbs.hpp"

namespace rove
{
namespace
{

ibv_pd *import_pd(ibv_context *context, uint32_t handle)
{
	auto pd = make_owned<Pd>();

	if (!pd)
		return nullptr;
	pd->verbs = {context, handle};
	return &pd.release()->verbs;
}

void unimport_pd(ibv_pd *pd)
{
	Release{}(&object_of<Pd>(pd));
}

ibv_pd *alloc_pd(ibv_context *context)
{
	const ib_uverbs_alloc_pd request{};
	ib_uverbs_alloc_pd_resp response{};
	auto pd = make_owned<Pd>();

	if (!pd)
		return nullptr;
	if (const int error =
		    command(context, IB_USER_VERBS_CMD_ALLOC_PD, Input{request}, Output{response}))
		return fail(error);
	pd->verbs.handle = response.pd_handle;
	return &pd.release()->verbs;
}

// Custom allocators are accepted but never called, because the kernel allocates all ring buffers.
ibv_pd *alloc_parent_domain(ibv_context *context, ibv_parent_domain_init_attr *attr)
{
	if (attr->comp_mask &
	    ~(IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT))
		return fail(EOPNOTSUPP);
	if (!attr->pd)
		return fail(EINVAL);

	ibv_pd *verbs = import_pd(context, attr->pd->handle);

	if (!verbs)
		return nullptr;
	Pd &parent = object_of<Pd>(verbs);

	parent.base_pd = &object_of<Pd>(attr->pd);
	parent.base_pd->parent_domains++;
	if (attr->td) {
		parent.td = &object_of<Td>(attr->td);
		parent.td->parent_domains++;
	}
	return verbs;
}

int dealloc_pd(ibv_pd *verbs)
{
	const ib_uverbs_dealloc_pd request{verbs->handle};
	Pd &pd = object_of<Pd>(verbs);

	if (pd.parent_domains)
		return EBUSY;
	if (!pd.base_pd)
		return release_unless(destroy_command(verbs->context, IB_USER_VERBS_CMD_DEALLOC_PD,
						      Input{request}),
				      &pd);

	pd.base_pd->parent_domains--;
	if (pd.td)
		pd.td->parent_domains--;
	Release{}(&pd);
	return 0;
}

ibv_td *alloc_td(ibv_context *context, ibv_td_init_attr *attr)
{
	if (attr->comp_mask)
		return fail(EINVAL);

	auto td = make_owned<Td>();

	if (!td)
		return nullptr;
	td->verbs.context = context;
	return &td.release()->verbs;
}

int dealloc_td(ibv_td *verbs)
{
	Td &td = object_of<Td>(verbs);

	return release_unless(td.parent_domains ? EBUSY : 0, &td);
}

ibv_xrcd *open_xrcd(ibv_context *context, ibv_xrcd_init_attr *attr)
{
	constexpr uint32_t needed = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS;

	if (attr->comp_mask != needed)
		return fail(attr->comp_mask & ~needed ? EOPNOTSUPP : EINVAL);

	ib_uverbs_open_xrcd request{};
	ib_uverbs_open_xrcd_resp response{};
	auto xrcd = make_owned<Xrcd>();

	if (!xrcd)
		return nullptr;
	request.fd = attr->fd;
	request.oflags = attr->oflags;
	if (const int error =
		    command(context, IB_USER_VERBS_CMD_OPEN_XRCD, Input{request}, Output{response}))
		return fail(error);
	*xrcd = {{context}, response.xrcd_handle};
	return &xrcd.release()->verbs;
}

int close_xrcd(ibv_xrcd *verbs)
{
	Xrcd &xrcd = object_of<Xrcd>(verbs);
	const ib_uverbs_close_xrcd request{xrcd.handle};

	return release_unless(
		destroy_command(verbs->context, IB_USER_VERBS_CMD_CLOSE_XRCD, Input{request}),
		&xrcd);
}

} // namespace

void add_domain_verbs(libibverbs::Operations &operations)
{
	operations.set(libibverbs::Op::alloc_pd, alloc_pd);
	operations.set(libibverbs::Op::dealloc_pd, dealloc_pd);
	operations.set(libibverbs::Op::import_pd, import_pd);
	operations.set(libibverbs::Op::unimport_pd, unimport_pd);
	operations.set(libibverbs::Op::alloc_parent_domain, alloc_parent_domain);
	operations.set(libibverbs::Op::alloc_td, alloc_td);
	operations.set(libibverbs::Op::dealloc_td, dealloc_td);
	operations.set(libibverbs::Op::open_xrcd, open_xrcd);
	operations.set(libibverbs::Op::close_xrcd, close_xrcd);
}

} // namespace rove
