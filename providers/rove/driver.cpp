// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Registers the provider with libibverbs, and opens and closes devices.
#include <climits>
#include <cstdio>

#include <dlfcn.h>
#include <rove/abi.h>

#include "command.hpp"
#include "owned.hpp"
#include "verbs.hpp"

namespace rove
{
namespace
{

using namespace libibverbs;

void free_context(ibv_context *public_context)
{
	verbs_context *context = verbs_get_ctx(public_context);

	verbs_uninit_context(context);
	std::free(context);
}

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

verbs_context *alloc_context(ibv_device *device, int command_fd, void * /*private_data*/)
{
	auto *context = static_cast<verbs_context *>(_verbs_init_and_alloc_context(
		device, command_fd, sizeof(verbs_context), nullptr, ROVE_DRIVER_ID));
	Operations operations;

	if (!context)
		return nullptr;
	if (const int error = create_kernel_context(context->context)) {
		free_context(&context->context);
		return fail(error);
	}

	operations.set(Op::free_context, free_context);
	add_query_verbs(operations);
	add_memory_verbs(operations);
	add_ah_verbs(operations);
	add_cq_verbs(operations);
	add_qp_verbs(operations);
	verbs_set_ops(context, &operations);
	return context;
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
	.alloc_device = alloc_device,
	.free_device = free_device,
};

// The private ABI's number does not pin its layout, so the library's real file name decides.
[[gnu::constructor]] void register_driver()
{
	std::array<char, PATH_MAX> path{};
	Dl_info library{};
	int release = 0;

	if (dladdr(reinterpret_cast<void *>(verbs_set_ops), &library) &&
	    realpath(library.dli_fname, path.data()))
		release = release_from_file_name(path.data());

	if (release >= oldest_release && release <= newest_release)
		verbs_register_driver_34(&driver);
	else
		std::fprintf(
			stderr,
			"rove: the provider needs libibverbs of rdma-core %d to %d, and %s is not "
			"one; rove devices will not be listed\n",
			oldest_release, newest_release, path.data());
}

} // namespace
} // namespace rove
