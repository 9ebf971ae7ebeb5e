// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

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

} // namespace rove
