// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Registers the provider with libibverbs, and opens and closes devices.
#include <rove/abi.h>

#include "command.hpp"
#include "mapping.hpp"
#include "owned.hpp"
#include "verbs.hpp"

namespace rove
{
namespace
{

using namespace libibverbs;

// This uses the native ioctl method, because since Linux 6.15 ib_core misreads the opcode attribute
// of a wrapped GET_CONTEXT command as a list of file descriptors. libibverbs opens the file for
// asynchronous events afterwards, for an imported context too.
int create_kernel_context(ibv_context &context)
{
	const rove_alloc_context_req request{};
	rove_alloc_context_resp response{};
	Method get{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT};

	get.add(UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, Output{context.num_comp_vectors});
	get.add(UVERBS_ATTR_UHW_IN, Input{request});
	get.add(UVERBS_ATTR_UHW_OUT, Output{response});
	return get.call(&context);
}

int query_kernel_context(ibv_context &context)
{
	Method query{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT};

	query.add(UVERBS_ATTR_QUERY_CONTEXT_NUM_COMP_VECTORS, Output{context.num_comp_vectors});
	return query.call(&context);
}

void close_context(ibv_context *context)
{
	Mapping::unmap_all(context->cmd_fd);
	free_context(context);
}

int install_operations(ibv_context &context)
{
	Operations operations;

	operations.set(Op::free_context, close_context);
	add_query_verbs(operations);
	add_domain_verbs(operations);
	add_memory_verbs(operations);
	add_device_memory_verbs(operations);
	add_ah_verbs(operations);
	add_cq_verbs(operations);
	add_srq_verbs(operations);
	add_qp_verbs(operations);
	add_post_verbs(operations);
	return operations.install(context);
}

Context *open_context(ibv_device *device, int command_fd, int (*attach)(ibv_context &))
{
	ibv_context *context = make_context(device, command_fd, ROVE_DRIVER_ID);

	if (!context)
		return nullptr;

	int error = install_operations(*context);

	if (!error)
		error = attach(*context);
	if (error) {
		free_context(context);
		return fail(error);
	}
	return private_context(context);
}

Context *alloc_context(ibv_device *device, int command_fd, void * /*private_data*/)
{
	return open_context(device, command_fd, create_kernel_context);
}

Context *import_context(ibv_device *device, int command_fd)
{
	return open_context(device, command_fd, query_kernel_context);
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
	// libibverbs learns the driver ID through RDMA netlink. Where that is forbidden, as in some
	// containers, it can only match the device's name.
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

[[gnu::constructor]] void register_rove_provider()
{
	register_driver(driver);
}

} // namespace
} // namespace rove
