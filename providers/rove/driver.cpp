// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Registers the provider with libibverbs, and opens and closes devices.
#include <cstdio>

#include <rove/abi.h>
#include <rove/version.h>

#include "command.hpp"
#include "ledger.hpp"
#include "mapping.hpp"
#include "owned.hpp"
#include "verbs.hpp"

namespace rove
{
namespace
{

using namespace libibverbs;

uint64_t &core_support_of(const ibv_context &context)
{
	return reinterpret_cast<Device *>(context.device)->core_support;
}

// This uses the native ioctl method, because since Linux 6.15 ib_core misreads the opcode attribute
// of a wrapped GET_CONTEXT command as a list of file descriptors. libibverbs opens the file for
// asynchronous events afterwards, for an imported context too.
int create_kernel_context(ibv_context &context)
{
	Method get{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT};

	get.add(UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, Output{context.num_comp_vectors});
	get.add(UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT, Output{core_support_of(context)});
	return get.call(&context);
}

int query_kernel_context(ibv_context &context)
{
	Method query{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT};

	query.add(UVERBS_ATTR_QUERY_CONTEXT_NUM_COMP_VECTORS, Output{context.num_comp_vectors});
	query.add(UVERBS_ATTR_QUERY_CONTEXT_CORE_SUPPORT, Output{core_support_of(context)});
	return query.call(&context);
}

void close_context(ibv_context *context)
{
	close_ledgers_of(context);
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

// Says so on standard error, as no errno could name the remedy.
bool is_of_another_abi(const ibv_device &device)
{
	std::array<char, IBV_SYSFS_PATH_MAX + 16> path{};
	unsigned abi = ROVE_ABI_VERSION;

	std::snprintf(path.data(), path.size(), "%s/abi_version", device.dev_path);
	if (FILE *file = std::fopen(path.data(), "re")) {
		if (std::fscanf(file, "%u", &abi) != 1)
			abi = ROVE_ABI_VERSION;
		std::fclose(file);
	}
	if (abi == ROVE_ABI_VERSION)
		return false;
	std::fprintf(stderr,
		     "rove: cannot open %s: the loaded module has ABI version %u, and the provider "
		     "of rove " ROVE_VERSION " has %d. Install both from one release, and reload "
		     "the module: rmmod rove && modprobe rove && rovectl apply\n",
		     device.name, abi, ROVE_ABI_VERSION);
	return true;
}

Context *open_context(ibv_device *device, int command_fd, int (*attach)(ibv_context &))
{
	if (is_of_another_abi(*device))
		return fail(EPROTO);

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

// It claims the devices of every rove module, so that open_context() can explain a mismatch.
constexpr Driver driver{
	.name = "rove",
	.oldest_kernel_abi = ROVE_ABI_LOWEST,
	.newest_kernel_abi = UINT32_MAX,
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
