// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "libibverbs.hpp"

#include <algorithm>
#include <charconv>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include <dlfcn.h>
#include <link.h>

namespace rove::libibverbs
{
namespace
{

// Looked up at run time, because their symbol versions change with the private ABI.
struct {
	int release;
	void *(*alloc_context)(ibv_device *, int command_fd, size_t size, void *offset,
			       uint32_t driver_id);
	void (*set_ops)(Context *, const void *table);
	void (*uninit_context)(Context *);
	const bool *may_destroy_after_removal;
} library;

// The table is sorted by name, so each new operation moves those from `before` on.
struct Insertion {
	int release;
	uint8_t before;
	uint8_t count = 1;
};

constexpr auto insertions = std::to_array<Insertion>({
	{59, 2},
	{59, 25},
	{59, 69}, // DMA handles, reg_mr_ex
	{62, 39},
	{62, 61}, // dma-buf export, port speed
	{64, 1},
	{64, 39}, // buffers
	{65, 14},
	{65, 30},
	{65, 45, 2},
	{65, 58, 2},
	{65, 65}, // completion counters
	{65, 66},
	{65, 72},
	{65, 73},
});

// The Makefile installs the provider under each of these numbers.
int private_abi_of(int release)
{
	constexpr std::array changes{65, 64, 59, 57};
	const auto *change = std::ranges::find_if(changes, [=](int at) { return at <= release; });

	return change == changes.end() ? 34 : *change;
}

template <typename T> bool find(void *handle, const char *name, T &symbol)
{
	symbol = reinterpret_cast<T>(dlsym(handle, name));
	return symbol != nullptr;
}

// The private ABI's number does not pin its layouts, so the library's real file name decides.
int identify(void *handle, std::array<char, PATH_MAX> &path)
{
	const link_map *file = nullptr;

	if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &file) ||
	    !realpath(file->l_name, path.data()))
		return 0;
	return release_from_file_name(path.data());
}

} // namespace

int release_from_file_name(const char *path)
{
	constexpr std::string_view stem = "libibverbs.so.1.";
	std::string_view name = path;

	name.remove_prefix(name.rfind('/') + 1);
	if (!name.starts_with(stem))
		return 0;

	// The public ABI's minor number comes first.
	const size_t dot = name.find('.', stem.size());
	int release = 0;

	if (dot != std::string_view::npos)
		std::from_chars(name.data() + dot + 1, name.data() + name.size(), release);
	return release;
}

size_t position_of(Op op, int release)
{
	auto position = static_cast<size_t>(op);

	for (const Insertion &insertion : insertions)
		if (insertion.release <= release && insertion.before <= static_cast<size_t>(op))
			position += insertion.count;
	return position;
}

void Operations::set_untyped(Op op, void *function)
{
	table_[position_of(op, library.release)] = function;
}

void Operations::install(ibv_context &context) const
{
	library.set_ops(private_context(&context), table_.data());
}

void Qp::mark_extended(Flush *flush)
{
	constexpr uint32_t is_extended = 2;
	auto *next = reinterpret_cast<std::byte *>(this) + offsetof(ibv_qp_ex, wr_atomic_write) +
		     sizeof(extended.wr_atomic_write);

	// The mask of extensions follows ibv_qp_ex, which release 45 made longer.
	if (library.release >= 45) {
		std::memcpy(next, &flush, sizeof(flush));
		next += sizeof(flush);
	}
	std::memcpy(next, &is_extended, sizeof(is_extended));
}

void register_driver(const Driver &driver)
{
	void *handle = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD);
	void (*add_driver)(const Driver *) = nullptr;
	std::array<char, PATH_MAX> path{};
	std::array<char, 32> name{};

	library.release = identify(handle, path);
	std::snprintf(name.data(), name.size(), "verbs_register_driver_%d",
		      private_abi_of(library.release));
	if (library.release >= oldest_release && library.release <= newest_release &&
	    find(handle, name.data(), add_driver) &&
	    find(handle, "_verbs_init_and_alloc_context", library.alloc_context) &&
	    find(handle, "verbs_set_ops", library.set_ops) &&
	    find(handle, "verbs_uninit_context", library.uninit_context) &&
	    find(handle, "verbs_allow_disassociate_destroy", library.may_destroy_after_removal))
		add_driver(&driver);
	else
		std::fprintf(
			stderr,
			"rove: the provider needs libibverbs of rdma-core %d to %d, and %s is not "
			"one; rove devices will not be listed\n",
			oldest_release, newest_release, path.data());
}

// A verbs_context grows at its front, and ends in the ibv_context, which begins with the device.
ibv_context *make_context(ibv_device *device, int command_fd, uint32_t driver_id)
{
	constexpr size_t room_to_grow = 512;
	auto **words = static_cast<ibv_device **>(library.alloc_context(
		device, command_fd, sizeof(verbs_context) + room_to_grow, nullptr, driver_id));

	while (words && *words != device)
		words++;
	return reinterpret_cast<ibv_context *>(words);
}

Context *private_context(ibv_context *context)
{
	return reinterpret_cast<Context *>(reinterpret_cast<std::byte *>(context + 1) -
					   verbs_get_ctx(context)->sz);
}

void free_context(ibv_context *context)
{
	Context *whole = private_context(context);

	library.uninit_context(whole);
	std::free(whole);
}

bool may_destroy_after_removal()
{
	return *library.may_destroy_after_removal;
}

} // namespace rove::libibverbs
