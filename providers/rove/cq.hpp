// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "completion_queue.hpp"
#include "mapping.hpp"

namespace rove
{

struct Cq {
	ibv_cq verbs{};
	CompletionQueue queue;
	Mapping mapping;
};

// Destroying a CQ or a QP waits until the program has acknowledged the events that it has read.
template <typename Object>
void await_acknowledgements(Object &object, const uint32_t &acknowledged, uint32_t reported)
{
	pthread_mutex_lock(&object.mutex);
	// The counts wrap. After the device has gone, the kernel reports none at all.
	while (reported && acknowledged != reported)
		pthread_cond_wait(&object.cond, &object.mutex);
	pthread_mutex_unlock(&object.mutex);
}

} // namespace rove
