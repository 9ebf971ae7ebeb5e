// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <infiniband/verbs.h>

#include "ring.hpp"
#include "spinlock.hpp"
#include "work_queue.hpp"

namespace rove
{

unsigned wc_flags_of(const rove_cqe &cqe);
uint8_t service_level_of(const rove_cqe &cqe);

// The consumer's end of a completion ring. Nothing here makes a system call.
class CompletionQueue
{
public:
	// With the lock held, if the queue is in use.
	void attach(void *mapping, const rove_ring_layout &layout)
	{
		ring_.attach(mapping, layout);
	}

	Spinlock &lock() { return lock_; }

	// Under the lock. Gives ENOENT if the queue is empty, or another errno if it will stay so.
	int take(rove_cqe &cqe);
	// The number of completions. An empty queue that will get no more gives a negative errno.
	int poll(int max, ibv_wc *wcs);
	int arm(bool solicited_only);
	// Drops the completions of a QP that the kernel has reset or destroyed.
	void purge(const WorkQueues &queues);

private:
	Ring ring_;
	Spinlock lock_; // guards ring_, its head, and the slots from there to the tail
};

} // namespace rove
