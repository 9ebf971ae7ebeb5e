// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Registers the provider with libibverbs, and opens and closes devices.
#include <rove/abi.h>

#include "command.hpp"
#include "owned.hpp"
#include "verbs.hpp"

namespace rove
{
namespace
{

using namespace libibverbs;

int create_kernel_context(ibv_context &context)
{
	const ib_uverbs_get_context core_in{};
	ib_uverbs_get_context_resp core_out{};
	const rove_alloc_context_req request{};
	rove_alloc_context_resp response{};

	if (const int error = command(&context, IB_USER_VERBS_CMD_GET_CONTEXT, Input{core_in},
				      Output{core_out}, Input{request}, Output{response}))
		return error;
	context.async_fd = static_cast<int>(core_out.async_fd);
	context.num_comp_vectors = static_cast<int>(core_out.num_comp_vectors);
	return 0;
}

// libibverbs makes the file for asynchronous events afterwards.
int join_kernel_context(ibv_context &context)
{
	Method query{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT};

	query.add(UVERBS_ATTR_QUERY_CONTEXT_NUM_COMP_VECTORS, Output{context.num_comp_vectors});
	return query.call(&context);
}

Context *open_context(ibv_device *device, int command_fd, int (*attach)(ibv_context &))
{
	ibv_context *context = make_context(device, command_fd, ROVE_DRIVER_ID);
	Operations operations;

	if (!context)
		return nullptr;
	if (const int error = attach(*context)) {
		free_context(context);
		return fail(error);
	}

	operations.set(Op::free_context, free_context);
	add_query_verbs(operations);
	add_domain_verbs(operations);
	add_memory_verbs(operations);
	add_ah_verbs(operations);
	add_cq_verbs(operations);
	add_srq_verbs(operations);
	add_qp_verbs(operations);
	add_post_verbs(operations);
	operations.install(*context);
	return private_context(context);
}

Context *alloc_context(ibv_device *device, int command_fd, void * /*private_data*/)
{
	return open_context(device, command_fd, create_kernel_context);
}

Context *import_context(ibv_device *device, int command_fd)
{
	return open_context(device, command_fd, join_kernel_context);
}

Device *alloc_device(void * /*sysfs_device*/)
{
	return make_owned<Device>().release();
}

void free_device(Device *device)
{
	Release{}(device);
}

constexpr std::array<MatchRule, 3> match_rules{{
	{.key = {.driver_id = ROVE_DRIVER_ID}, .kind = MatchRule::by_driver_id},
	// Where RDMA netlink is forbidden, as in some containers, there is only the name.
	{.key = {.modalias = "rdma_device:*Nrove*"}, .kind = MatchRule::by_modalias},
	{},
}};

// libibverbs refuses a module of another ABI, with a message that names both versions.
constexpr Driver driver{
	.name = "rove",
	.oldest_kernel_abi = ROVE_ABI_VERSION,
	.newest_kernel_abi = ROVE_ABI_VERSION,
	.match_rules = match_rules.data(),
	.alloc_context = alloc_context,
	.import_context = import_context,
	.alloc_device = alloc_device,
	.free_device = free_device,
};

[[gnu::constructor]] void on_load()
{
	register_driver(driver);
}

} // namespace
} // namespace rove
