// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "libibverbs.hpp"

#include <cerrno>
#include <cstdio>
#include <cstring>

#include <dlfcn.h>
#include <rove/version.h>

#include "layout.hpp"

namespace rove::libibverbs
{
namespace
{

// Set by register_driver(), before any other call can come.
Library library;
size_t qp_mask;

using AddDriver = void(const Driver *);

// A new private ABI may have changed struct Driver, which cannot be tried without using it.
AddDriver *find_add_driver(void *handle)
{
	for (const int abi : private_abis) {
		std::array<char, 32> name{};

		std::snprintf(name.data(), name.size(), "verbs_register_driver_%d", abi);
		if (void *symbol = dlsym(handle, name.data()))
			return reinterpret_cast<AddDriver *>(symbol);
	}
	return nullptr;
}

void refuse(const char *what)
{
	std::fprintf(stderr,
		     "rove: this libibverbs has %s that the provider of rove " ROVE_VERSION
		     " does not know, so programs cannot use rove devices. Upgrade rove, or go "
		     "back to rdma-core %d.\n",
		     what, private_abis.back());
}

} // namespace

int Operations::install(ibv_context &context) const
{
	ibv_context *scratch = library.make_context(context.device, -1, 0);
	std::array<void *, table_size> table{};

	if (!scratch)
		return ENOMEM;

	const auto positions = find_positions(library, *scratch);

	library.free_context(scratch);
	if (!positions) {
		refuse("a table of operations");
		return EOPNOTSUPP;
	}
	for (size_t op = 0; op < functions_.size(); op++)
		table[(*positions)[op]] = functions_[op];
	library.set_ops(private_context(&context), table.data());
	return 0;
}

// ibv_qp_ex is public, so it only grows at its end: by one function in release 44, and one in 45.
uint64_t Qp::later_operations()
{
	constexpr uint64_t with_atomic_write = 1 << 12, with_flush = 1 << 11;

	return (qp_mask >= 1 ? with_atomic_write : 0) | (qp_mask >= 2 ? with_flush : 0);
}

void Qp::mark_extended(AtomicWrite *atomic_write, Flush *flush)
{
	const Tail functions{reinterpret_cast<uintptr_t>(atomic_write),
			     reinterpret_cast<uintptr_t>(flush)};
	const size_t length = qp_mask * sizeof(uintptr_t);

	std::memcpy(&bytes[tail_offset], functions.data(), length);
	std::memcpy(&bytes[tail_offset + length], &is_extended, sizeof(is_extended));
}

void register_driver(const Driver &driver)
{
	void *handle = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD);
	AddDriver *add_driver = handle ? find_add_driver(handle) : nullptr;

	if (!add_driver || !library.find_symbols(handle)) {
		refuse("a private ABI");
	} else if (const auto mask = find_qp_mask(library)) {
		qp_mask = *mask;
		add_driver(&driver);
	} else {
		refuse("a QP layout");
	}
}

ibv_context *make_context(ibv_device *device, int command_fd, uint32_t driver_id)
{
	return library.make_context(device, command_fd, driver_id);
}

void free_context(ibv_context *context)
{
	library.free_context(context);
}

bool may_destroy_after_removal()
{
	return *library.may_destroy_after_removal;
}

} // namespace rove::libibverbs
