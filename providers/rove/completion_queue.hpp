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
	// The caller holds lock(), unless no other thread can reach the queue yet.
	void attach(void *mapping, const rove_ring_layout &layout)
	{
		ring_.attach(mapping, layout);
	}

	Spinlock &lock() { return lock_; }

	// Removes the oldest completion; the caller holds lock(). If there is none, returns ENOENT,
	// or EIO if the ring is dead, or EOVERFLOW if it has overrun.
	int pop_cqe(rove_cqe &cqe);
	// Returns the number of completions, or a negative errno if the ring is empty and is dead
	// or has overrun. This and the functions below take the lock themselves.
	int poll(int max, ibv_wc *wcs);
	int arm(bool solicited_only);
	// Drops the completions of a QP that the kernel has reset or destroyed.
	void purge(const WorkQueues &queues);

	// Whether the program keeps polling in vain, while the kernel has work that it could do.
	[[nodiscard]] bool should_busy_poll() const
	{
		return empty_polls_.load(std::memory_order_relaxed) == spinning;
	}

private:
	// A program that sleeps arms the CQ before it has found it empty so many times in a row.
	static constexpr uint32_t spinning = 8;

	void note_poll(bool is_spinning);

	Ring ring_;
	std::atomic<uint32_t> empty_polls_ = 0; // written under lock_
	Spinlock lock_; // guards ring_, its head, and the slots from there to the tail
};

} // namespace rove
