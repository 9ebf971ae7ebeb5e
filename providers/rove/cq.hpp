// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ctime>

#include "completion_queue.hpp"
#include "mapping.hpp"

namespace rove
{

struct Cq {
	union {
		ibv_cq_ex extended{};
		ibv_cq verbs;
	};
	CompletionQueue queue;
	Mapping mapping;
	rove_cqe current{}; // between ibv_start_poll() and ibv_end_poll()
};

// Sets the ibv_start_poll() family of functions.
void enable_extended_polling(ibv_cq_ex &cq);

// The kernel stamps completions with CLOCK_MONOTONIC, which therefore serves as the device's clock.
inline uint64_t now_ns(clockid_t clock)
{
	timespec now{};

	clock_gettime(clock, &now);
	return now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec;
}

} // namespace rove
