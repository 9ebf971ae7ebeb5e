// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Protection domains and memory regions. libibverbs fills in the fields that are not set here.
#include "command.hpp"
#include "owned.hpp"
#include "verbs.hpp"

namespace rove
{
namespace
{

using libibverbs::Mr;

ibv_pd *alloc_pd(ibv_context *context)
{
	const ib_uverbs_alloc_pd request{};
	ib_uverbs_alloc_pd_resp response{};
	auto pd = make_owned<ibv_pd>();

	if (!pd)
		return nullptr;
	if (const int error =
		    command(context, IB_USER_VERBS_CMD_ALLOC_PD, Input{request}, Output{response}))
		return fail(error);
	pd->handle = response.pd_handle;
	return pd.release();
}

int dealloc_pd(ibv_pd *pd)
{
	const ib_uverbs_dealloc_pd request{pd->handle};
	const int error =
		destroy_command(pd->context, IB_USER_VERBS_CMD_DEALLOC_PD, Input{request});

	if (!error)
		Release{}(pd);
	return error;
}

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
	return &mr.release()->verbs;
}

int dereg_mr(Mr *mr)
{
	const ib_uverbs_dereg_mr request{mr->verbs.handle};
	const int error =
		destroy_command(mr->verbs.context, IB_USER_VERBS_CMD_DEREG_MR, Input{request});

	if (!error)
		Release{}(mr);
	return error;
}

} // namespace

void add_memory_verbs(libibverbs::Operations &operations)
{
	operations.set(libibverbs::Op::alloc_pd, alloc_pd);
	operations.set(libibverbs::Op::dealloc_pd, dealloc_pd);
	operations.set(libibverbs::Op::reg_mr, reg_mr);
	operations.set(libibverbs::Op::dereg_mr, dereg_mr);
}

} // namespace rove
