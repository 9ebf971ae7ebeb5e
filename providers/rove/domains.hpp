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

// A parent domain is a Pd too. It has the handle of the one that it is made from.
struct Pd {
	ibv_pd verbs{};
	std::atomic<unsigned> parent_domains = 0;
	Pd *made_from = nullptr;
	Td *td = nullptr;
};

struct Xrcd {
	ibv_xrcd verbs;
	uint32_t handle;
};

inline bool is_single_threaded(ibv_pd *pd)
{
	return object_of<Pd>(pd).td != nullptr;
}

} // namespace rove
