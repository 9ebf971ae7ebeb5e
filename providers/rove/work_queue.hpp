// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <cerrno>
#include <mutex>

#include "ring.hpp"
#include "spinlock.hpp"

namespace rove
{

// The producer's end of a send or receive ring.
//
// As on a hardware adapter, a slot is free once its completion, or a later one, has been polled.
// So a CQ as deep as its queues cannot overrun.
class WorkQueue
{
public:
	struct Posted {
		int error;
		bool ring_doorbell;
	};

	void attach(void *mapping, const rove_ring_layout &layout)
	{
		ring_.attach(mapping, layout);
	}

	// Calls encode(request, entry, bytes after the entry) for each request until one fails, and
	// leaves `request` at that one. Those before it are still posted.
	template <typename Entry, typename Request, typename Encode>
	Posted post(Request *&request, const Encode &encode)
	{
		if (ring_.flags() & ROVE_RING_DEAD)
			return {EIO, false};

		std::unique_lock guard{lock_};
		const uint32_t start = tail_;
		int error = 0;

		for (; request; request = request->next, tail_++) {
			error = is_full() ? ENOMEM :
					    encode(*request, ring_.slot<Entry>(tail_),
						   ring_.stride() - sizeof(Entry));
			if (error)
				break;
		}
		if (tail_ == start)
			return {error, false};
		// Pairs with rove_ring_tail().
		ring_.tail().store(tail_, std::memory_order_release);
		guard.unlock();

		// Pairs with rove_ring_unwatch(): it sees our tail, or we see its flag.
		std::atomic_thread_fence(std::memory_order_seq_cst);
		return {error, (ring_.flags() & ROVE_RING_DOORBELL) != 0};
	}

	// Pairs with is_full(): the kernel had copied the slot before it completed it.
	void free_through(uint32_t index) { head_.store(index + 1, std::memory_order_release); }

	// After the kernel has forgotten every request, and the CQs every completion.
	void reset()
	{
		const std::lock_guard guard{lock_};

		free_through(tail_ - 1);
	}

private:
	[[nodiscard]] bool is_full() const
	{
		return tail_ - head_.load(std::memory_order_acquire) >= ring_.depth();
	}

	Ring ring_;
	Spinlock lock_; // guards tail_ and the free slots
	uint32_t tail_ = 0;
	std::atomic<uint32_t> head_ = 0; // written under the CQ's lock
};

// A completion's qp_cookie is the address of one of these.
struct WorkQueues {
	WorkQueue send;
	WorkQueue recv;

	[[nodiscard]] uint64_t cookie() const { return reinterpret_cast<uintptr_t>(this); }
};

} // namespace rove
