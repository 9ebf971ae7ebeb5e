// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <algorithm>
#include <cerrno>
#include <mutex>

#include "ring.hpp"
#include "spinlock.hpp"

namespace rove
{

// Is told when requests of a strict queue are posted and completed. Requests are identified by
// their indices in the ring.
class QueueObserver
{
public:
	// The requests from `first` up to `end` are in their slots, and are about to be published.
	// The queue's lock is held.
	virtual void on_post(uint32_t /*first*/, uint32_t /*end*/) {}
	// The completions of all requests before `end` have been polled or discarded.
	virtual void on_completion(uint32_t /*end*/) {}

protected:
	~QueueObserver() = default;
};

// The producer's end of a send or receive ring.
//
// As on a hardware adapter, a slot is free once its completion, or a later one, has been polled.
// So a CQ as deep as its queues cannot overrun. An SRQ completes out of order, so its slots are
// free as soon as the kernel has taken them.
class WorkQueue
{
public:
	struct Posted {
		int error;
		bool ring_doorbell;
	};

	explicit WorkQueue(bool shared = false) : shared_{shared} {}

	// The caller holds lock(), unless no other thread can reach the queue yet. Under the
	// "strict" setting, the kernel reports a `capacity` below the ring's depth.
	void attach(void *mapping, const rove_ring_layout &layout, uint32_t capacity = UINT32_MAX)
	{
		ring_.attach(mapping, layout);
		capacity_ = std::min(capacity, layout.depth);
	}
	Spinlock &lock() { return lock_; }
	[[nodiscard]] const Ring &ring() const { return ring_; }
	[[nodiscard]] QueueObserver *observer() const { return observer_; }
	void observe(QueueObserver *observer) { observer_ = observer; }

	// To post a batch, hold lock(), call next_slot(), fill the slot and call stage_slot() for
	// each request, and end with publish() or discard(). If no slot can be had, this returns
	// null and sets `error`.
	template <typename Entry> Entry *next_slot(int &error) const
	{
		if (!ring_.is_attached())
			error = EINVAL;
		else if (ring_.flags() & ROVE_RING_DEAD)
			error = EIO;
		else if (staged_ - freed() >= capacity_)
			error = ENOMEM;
		else
			return &ring_.slot<Entry>(staged_);
		return nullptr;
	}

	// The bytes left in a slot after the WQE itself, for SGEs or inline data.
	template <typename Entry> [[nodiscard]] size_t room() const
	{
		return ring_.stride() - sizeof(Entry);
	}

	void stage_slot() { staged_++; }
	void discard() { staged_ = tail_; }

	// Makes the staged WQEs visible to the kernel. Returns whether the caller must ring the
	// doorbell.
	bool publish()
	{
		if (staged_ == tail_)
			return false;
		if (observer_) [[unlikely]]
			observer_->on_post(tail_, staged_);
		tail_ = staged_;
		// The release pairs with the kernel's acquire in rove_ring_tail().
		ring_.tail().store(tail_, std::memory_order_release);
		// Pairs with the barrier in the kernel's rove_ring_enable_doorbell(). Either the
		// kernel sees the new tail before it goes idle, or we see ROVE_RING_DOORBELL.
		std::atomic_thread_fence(std::memory_order_seq_cst);
		return (ring_.flags() & ROVE_RING_DOORBELL) || ring_.is_strict();
	}

	// Calls encode(request, entry, room) for each request until one fails, and leaves `request`
	// at that one. Those before it are still posted.
	template <typename Entry, typename Request, typename Encode>
	Posted post(Request *&request, const Encode &encode)
	{
		const std::lock_guard guard{lock_};
		int error = 0;

		for (; request; request = request->next) {
			auto *entry = next_slot<Entry>(error);

			if (entry)
				error = encode(*request, *entry, room<Entry>());
			if (error)
				break;
			stage_slot();
		}
		return {error, publish()};
	}

	// Frees the slots up to and including `index`, which the kernel copied before it wrote
	// their completion. The release pairs with the acquire in freed().
	void free_through(uint32_t index)
	{
		if (observer_) [[unlikely]]
			observer_->on_completion(index + 1);
		head_.store(index + 1, std::memory_order_release);
	}

	// Frees every slot. The kernel must have reset or destroyed the QP, and the CQs must have
	// been purged of its completions.
	void reset()
	{
		const std::lock_guard guard{lock_};

		free_through(tail_ - 1);
	}

	// The index of this queue's newest completion in its CQ, among those that the CQ has
	// chained so far. The CQ's lock guards it.
	uint32_t &newest_completion() { return newest_completion_; }

private:
	[[nodiscard]] uint32_t freed() const
	{
		return shared_ ? ring_.head().load(std::memory_order_acquire) :
				 head_.load(std::memory_order_acquire);
	}

	Spinlock lock_; // guards ring_, tail_, staged_ and the contents of the free slots
	Ring ring_;
	QueueObserver *observer_ = nullptr;
	uint32_t capacity_ = 0;
	uint32_t tail_ = 0;
	uint32_t staged_ = 0;
	std::atomic<uint32_t> head_ = 0; // written under the CQ's lock
	uint32_t newest_completion_ = 0;
	bool shared_;
};

// A QP's two queues. Each completion has their address as its qp_cookie, so that polling can free
// slots without looking the QP up.
struct WorkQueues {
	WorkQueue send{false};
	WorkQueue recv{false};

	[[nodiscard]] uint64_t cookie() const { return reinterpret_cast<uintptr_t>(this); }
};

} // namespace rove
