// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <cstring>

#include "attributes.hpp"
#include "command.hpp"
#include "owned.hpp"
#include "refusals.hpp"
#include "verbs.hpp"
#include "wqe.hpp"

namespace rove
{
namespace
{

ibv_ah *create_ah(ibv_pd *pd, ibv_ah_attr *attr)
{
	ib_uverbs_create_ah core_in{};
	ib_uverbs_create_ah_resp core_out{};
	rove_create_ah_resp response{};
	auto ah = make_owned<Ah>();

	if (!ah)
		return nullptr;
	core_in.user_handle = reinterpret_cast<uintptr_t>(&ah->verbs);
	core_in.pd_handle = pd->handle;
	to_kernel(*attr, core_in.attr);
	if (const int error = command(pd->context, IB_USER_VERBS_CMD_CREATE_AH, Input{core_in},
				      Output{core_out}, {}, Output{response})) {
		explain_path(pd->context, 0, *attr, error);
		return fail(error);
	}

	ah->verbs.handle = core_out.ah_handle;
	ah->datagram.ah = response.id;
	ah->datagram.flow_label = attr->grh.flow_label;
	std::memcpy(ah->datagram.dgid, attr->grh.dgid.raw, sizeof(ah->datagram.dgid));
	ah->route = {attr->grh.sgid_index, response.hop_limit, attr->grh.traffic_class, attr->sl};
	return &ah.release()->verbs;
}

int destroy_ah(ibv_ah *ah)
{
	const ib_uverbs_destroy_ah request{ah->handle};

	return release_unless(
		destroy_command(ah->context, IB_USER_VERBS_CMD_DESTROY_AH, Input{request}),
		&object_of<Ah>(ah));
}

} // namespace

void add_ah_verbs(libibverbs::Operations &operations)
{
	operations.set(libibverbs::Op::create_ah, create_ah);
	operations.set(libibverbs::Op::destroy_ah, destroy_ah);
}

} // namespace rove
