// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <atomic>

#include <infiniband/verbs.h>

#include "owned.hpp"

namespace rove
{

struct Td {
	ibv_td verbs{};
	std::atomic<unsigned> parent_domains = 0;
};

// A protection domain, or a parent domain, which shares the kernel handle of its `base_pd`.
// `parent_domains`, here and in Td, counts the parent domains that refer to the object, which
// cannot be freed until they are.
struct Pd {
	ibv_pd verbs{};
	std::atomic<unsigned> parent_domains = 0;
	Pd *base_pd = nullptr;
	Td *td = nullptr;
};

struct Xrcd {
	ibv_xrcd verbs;
	uint32_t handle;
};

// With a thread domain, the program promises that only one thread at a time uses the queues of this
// PD, so they need no locks.
inline bool is_single_threaded(ibv_pd *pd)
{
	return object_of<Pd>(pd).td != nullptr;
}

} // namespace rove
