// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Memory regions and windows. libibverbs fills in the fields that are not set here.
#include "claims.hpp"
#include "command.hpp"
#include "owned.hpp"
#include "verbs.hpp"

namespace rove
{
namespace
{

using libibverbs::Mr;

ibv_mr *reg_mr(ibv_pd *pd, void *address, size_t length, uint64_t iova, int access)
{
	ib_uverbs_reg_mr request{};
	ib_uverbs_reg_mr_resp response{};
	auto mr = make_owned<Mr>();

	if (!mr)
		return nullptr;
	request.start = reinterpret_cast<uintptr_t>(address);
	request.length = length;
	request.hca_va = iova;
	request.pd_handle = pd->handle;
	request.access_flags = access;
	if (const int error = command(pd->context, IB_USER_VERBS_CMD_REG_MR, Input{request},
				      Output{response}))
		return fail(error);

	mr->verbs.handle = response.mr_handle;
	mr->verbs.lkey = response.lkey;
	mr->verbs.rkey = response.rkey;
	mr->access = access;
	note_registration(address, length, iova, access);
	return &mr.release()->verbs;
}

// The first attribute of `method` is the new handle, and two more are for the keys.
ibv_mr *create_mr(ibv_pd *pd, Method &method, uint16_t lkey_id, uint16_t rkey_id, size_t length,
		  Mr::Type type)
{
	auto mr = make_owned<Mr>();

	if (!mr)
		return nullptr;
	method.add(lkey_id, Output{mr->verbs.lkey});
	method.add(rkey_id, Output{mr->verbs.rkey});
	if (const int error = method.call(pd->context))
		return fail(error);

	mr->verbs.context = pd->context;
	mr->verbs.pd = pd;
	mr->verbs.length = length;
	mr->verbs.handle = method.new_handle();
	mr->type = type;
	note_foreign_addresses();
	return &mr.release()->verbs;
}

ibv_mr *reg_dmabuf_mr(ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova, int fd, int access)
{
	Method reg{UVERBS_OBJECT_MR, UVERBS_METHOD_REG_DMABUF_MR};

	reg.add_handle(UVERBS_ATTR_REG_DMABUF_MR_HANDLE, 0);
	reg.add_handle(UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE, pd->handle);
	reg.add_constant(UVERBS_ATTR_REG_DMABUF_MR_OFFSET, offset);
	reg.add_constant(UVERBS_ATTR_REG_DMABUF_MR_LENGTH, length);
	reg.add_constant(UVERBS_ATTR_REG_DMABUF_MR_IOVA, iova);
	reg.add(UVERBS_ATTR_REG_DMABUF_MR_FD, Input{fd});
	reg.add(UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS, Input{access});
	return create_mr(pd, reg, UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY,
			 UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY, length, Mr::in_dmabuf);
}

ibv_mr *reg_dm_mr(ibv_pd *pd, ibv_dm *dm, uint64_t offset, size_t length, unsigned access)
{
	Method reg{UVERBS_OBJECT_MR, UVERBS_METHOD_DM_MR_REG};

	reg.add_handle(UVERBS_ATTR_REG_DM_MR_HANDLE, 0);
	reg.add_handle(UVERBS_ATTR_REG_DM_MR_PD_HANDLE, pd->handle);
	reg.add_handle(UVERBS_ATTR_REG_DM_MR_DM_HANDLE, dm->handle);
	reg.add_constant(UVERBS_ATTR_REG_DM_MR_OFFSET, offset);
	reg.add_constant(UVERBS_ATTR_REG_DM_MR_LENGTH, length);
	reg.add(UVERBS_ATTR_REG_DM_MR_ACCESS_FLAGS, Input{access});
	return create_mr(pd, reg, UVERBS_ATTR_REG_DM_MR_RESP_LKEY, UVERBS_ATTR_REG_DM_MR_RESP_RKEY,
			 length, Mr::without_address);
}

int dereg_mr(Mr *mr)
{
	const ib_uverbs_dereg_mr request{mr->verbs.handle};

	return release_unless(
		destroy_command(mr->verbs.context, IB_USER_VERBS_CMD_DEREG_MR, Input{request}), mr);
}

int rereg_mr(Mr *mr, int flags, ibv_pd *pd, void *address, size_t length, int access)
{
	ib_uverbs_rereg_mr request{};
	ib_uverbs_rereg_mr_resp response{};

	request.mr_handle = mr->verbs.handle;
	request.flags = flags;
	request.start = request.hca_va = reinterpret_cast<uintptr_t>(address);
	request.length = length;
	request.pd_handle = flags & IBV_REREG_MR_CHANGE_PD ? pd->handle : 0;
	request.access_flags = access;
	// libibverbs tests the result only for failure, so the program gets the reason from errno.
	errno = command(mr->verbs.context, IB_USER_VERBS_CMD_REREG_MR, Input{request},
			Output{response});
	if (errno)
		return errno;

	mr->verbs.lkey = response.lkey;
	mr->verbs.rkey = response.rkey;
	if (flags & IBV_REREG_MR_CHANGE_ACCESS)
		mr->access = access;
	return 0;
}

ibv_mr *import_mr(ibv_pd *pd, uint32_t handle)
{
	Method query{UVERBS_OBJECT_MR, UVERBS_METHOD_QUERY_MR};
	auto mr = make_owned<Mr>();
	uint64_t length = 0;

	if (!mr)
		return nullptr;
	query.add_handle(UVERBS_ATTR_QUERY_MR_HANDLE, handle);
	query.add(UVERBS_ATTR_QUERY_MR_RESP_LKEY, Output{mr->verbs.lkey});
	query.add(UVERBS_ATTR_QUERY_MR_RESP_RKEY, Output{mr->verbs.rkey});
	query.add(UVERBS_ATTR_QUERY_MR_RESP_LENGTH, Output{length});
	if (const int error = query.call(pd->context))
		return fail(error);

	mr->verbs.context = pd->context;
	mr->verbs.pd = pd;
	mr->verbs.length = length;
	mr->verbs.handle = handle;
	mr->type = Mr::imported;
	note_foreign_addresses();
	return &mr.release()->verbs;
}

void unimport_mr(ibv_mr *mr)
{
	Release{}(&object_of<Mr>(mr));
}

int advise_mr(ibv_pd *pd, ibv_advise_mr_advice advice, uint32_t flags, ibv_sge *sges,
	      uint32_t count)
{
	Method advise{UVERBS_OBJECT_MR, UVERBS_METHOD_ADVISE_MR};

	if (count > UINT16_MAX / sizeof(*sges))
		return EINVAL;
	advise.add_handle(UVERBS_ATTR_ADVISE_MR_PD_HANDLE, pd->handle);
	advise.add_constant(UVERBS_ATTR_ADVISE_MR_ADVICE, advice);
	advise.add(UVERBS_ATTR_ADVISE_MR_FLAGS, Input{flags});
	advise.add(UVERBS_ATTR_ADVISE_MR_SGE_LIST, Input{sges, count * sizeof(*sges)});
	return advise.call(pd->context);
}

ibv_mw *alloc_mw(ibv_pd *pd, ibv_mw_type type)
{
	ib_uverbs_alloc_mw request{};
	ib_uverbs_alloc_mw_resp response{};
	auto mw = make_owned<ibv_mw>();

	if (!mw)
		return nullptr;
	request.pd_handle = pd->handle;
	request.mw_type = type;
	if (const int error = command(pd->context, IB_USER_VERBS_CMD_ALLOC_MW, Input{request},
				      Output{response}))
		return fail(error);
	*mw = {pd->context, pd, response.rkey, response.mw_handle, type};
	return mw.release();
}

int dealloc_mw(ibv_mw *mw)
{
	const ib_uverbs_dealloc_mw request{mw->handle};

	return release_unless(
		destroy_command(mw->context, IB_USER_VERBS_CMD_DEALLOC_MW, Input{request}), mw);
}

} // namespace

void add_memory_verbs(libibverbs::Operations &operations)
{
	operations.set(libibverbs::Op::reg_mr, reg_mr);
	operations.set(libibverbs::Op::reg_dmabuf_mr, reg_dmabuf_mr);
	operations.set(libibverbs::Op::reg_dm_mr, reg_dm_mr);
	operations.set(libibverbs::Op::rereg_mr, rereg_mr);
	operations.set(libibverbs::Op::dereg_mr, dereg_mr);
	operations.set(libibverbs::Op::import_mr, import_mr);
	operations.set(libibverbs::Op::unimport_mr, unimport_mr);
	operations.set(libibverbs::Op::advise_mr, advise_mr);
	operations.set(libibverbs::Op::alloc_mw, alloc_mw);
	operations.set(libibverbs::Op::dealloc_mw, dealloc_mw);
}

} // namespace rove
