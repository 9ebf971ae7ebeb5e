// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <cstdint>
#include <ctime>

namespace rove
{

inline uint64_t now_ns(clockid_t clock)
{
	timespec now{};

	clock_gettime(clock, &now);
	return now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec;
}

} // namespace rove
