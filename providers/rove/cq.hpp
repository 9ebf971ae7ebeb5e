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
	// Held from ibv_start_poll() to ibv_end_poll(). The queue's own lock is not, so that the
	// program may call other verbs for this CQ and its QPs meanwhile.
	Spinlock batch_lock;
	rove_cqe current{};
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
