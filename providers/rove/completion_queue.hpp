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
	struct Armed {
		int error;
		bool holds_completions;
	};

	// The caller holds lock(), unless no other thread can reach the queue yet. Under the
	// "strict" setting, the kernel reports a `capacity` below the ring's depth.
	void attach(void *mapping, const rove_ring_layout &layout, uint32_t capacity)
	{
		ring_.attach(mapping, layout);
		capacity_ = capacity;
		linked_ = ring_.head().load(std::memory_order_relaxed);
	}

	Spinlock &lock() { return lock_; }

	// Removes the oldest completion; the caller holds lock(). If there is none, returns ENOENT,
	// or EIO if the ring is dead, or EOVERFLOW if it has overrun.
	int pop_cqe(rove_cqe &cqe);
	// Frees the slots of discarded completions; the caller holds lock(). Call it before a
	// resize, and before using a QP whose completions may need those slots.
	void compact();

	// Returns the number of completions, or a negative errno if the ring is empty and is dead
	// or has overrun. This and the functions below take the lock themselves.
	int poll(int max, ibv_wc *wcs);
	Armed arm(bool solicited_only);
	// Discards the completions of one queue of a QP that the kernel has reset or destroyed.
	void purge(WorkQueue &queue);

	// Whether the program keeps polling in vain, while the kernel has work that it could do.
	[[nodiscard]] bool should_busy_poll() const
	{
		return empty_polls_.load(std::memory_order_relaxed) == spinning;
	}

private:
	// A program that sleeps arms the CQ before it has found it empty so many times in a row.
	static constexpr uint32_t spinning = 8;

	// Moving this many completions takes less time than the system call that destroys a QP.
	static constexpr uint32_t cheap_to_move = 256;
	// Compacting moves at most this many completions for each slot that it frees.
	static constexpr uint32_t moves_per_slot = 16;

	void note_poll(bool is_spinning);
	void consume_up_to(uint32_t head);
	void link_new_completions(uint32_t head, uint32_t tail);

	Ring ring_;
	uint32_t capacity_ = 0;
	uint32_t linked_ = 0; // the completions from the head up to here have their `earlier` set
	uint32_t discarded_ = 0; // completions in the ring; the one at the head never is
	std::atomic<uint32_t> empty_polls_ = 0; // written under lock_
	Spinlock lock_; // guards all of the above, and the slots from the head to the tail
};

} // namespace rove
