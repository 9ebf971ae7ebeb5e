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
// So a CQ as deep as its queues cannot overrun. A shared queue completes out of order, and its
// slots are free as soon as the kernel has taken them.
class WorkQueue
{
public:
	struct Posted {
		int error;
		bool ring_doorbell;
	};

	explicit WorkQueue(bool shared = false) : shared_{shared} {}

	// With the lock held, if the queue is in use.
	void attach(void *mapping, const rove_ring_layout &layout)
	{
		ring_.attach(mapping, layout);
	}
	Spinlock &lock() { return lock_; }

	// A batch is, under the lock: any number of stage() and keep(), then publish() or
	// discard(). This gives the next slot, or else an errno.
	template <typename Entry> Entry *stage(int &error) const
	{
		if (!ring_.is_attached())
			error = EINVAL;
		else if (ring_.flags() & ROVE_RING_DEAD)
			error = EIO;
		else if (staged_ - freed() >= ring_.depth())
			error = ENOMEM;
		else
			return &ring_.slot<Entry>(staged_);
		return nullptr;
	}

	// How many bytes may follow an entry.
	template <typename Entry> [[nodiscard]] size_t room() const
	{
		return ring_.stride() - sizeof(Entry);
	}

	void keep() { staged_++; }
	void discard() { staged_ = tail_; }

	// Returns whether to ring the doorbell.
	bool publish()
	{
		if (staged_ == tail_)
			return false;
		tail_ = staged_;
		// Pairs with rove_ring_tail().
		ring_.tail().store(tail_, std::memory_order_release);
		// Pairs with rove_ring_unwatch(): it sees our tail, or we see its flag.
		std::atomic_thread_fence(std::memory_order_seq_cst);
		return ring_.flags() & ROVE_RING_DOORBELL;
	}

	// Calls encode(request, entry, room) for each request until one fails, and leaves `request`
	// at that one. Those before it are still posted.
	template <typename Entry, typename Request, typename Encode>
	Posted post(Request *&request, const Encode &encode)
	{
		const std::lock_guard guard{lock_};
		int error = 0;

		for (; request; request = request->next) {
			auto *entry = stage<Entry>(error);

			if (entry)
				error = encode(*request, *entry, room<Entry>());
			if (error)
				break;
			keep();
		}
		return {error, publish()};
	}

	// Pairs with freed(): the kernel had copied the slot before it completed it.
	void free_through(uint32_t index) { head_.store(index + 1, std::memory_order_release); }

	// After the kernel has forgotten every request, and the CQs every completion.
	void reset()
	{
		const std::lock_guard guard{lock_};

		free_through(tail_ - 1);
	}

private:
	[[nodiscard]] uint32_t freed() const
	{
		return shared_ ? ring_.head().load(std::memory_order_acquire) :
				 head_.load(std::memory_order_acquire);
	}

	Spinlock lock_; // guards the next three, and the free slots
	Ring ring_;
	uint32_t tail_ = 0;
	uint32_t staged_ = 0;
	std::atomic<uint32_t> head_ = 0; // written under the CQ's lock
	bool shared_;
};

// A completion's qp_cookie is the address of one of these.
struct WorkQueues {
	WorkQueue send{false};
	WorkQueue recv{false};

	[[nodiscard]] uint64_t cookie() const { return reinterpret_cast<uintptr_t>(this); }
};

} // namespace rove
