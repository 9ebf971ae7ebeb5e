// SPDX-License-Identifier: GPL-2.0-only OR MIT
// libibverbs counts, in each CQ, QP and SRQ, the events that the program has acknowledged.
#pragma once

#include <cstdint>

#include <pthread.h>

namespace rove
{

template <typename Object> void prepare_for_events(Object &object)
{
	pthread_mutex_init(&object.mutex, nullptr);
	pthread_cond_init(&object.cond, nullptr);
}

// An object is not freed until every event that was read for it has been acknowledged.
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
