// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The provider's view of a ring. Documentation/abi.md has the ordering rules.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include <rove/abi.h>

namespace rove
{

class Ring
{
public:
	void attach(void *mapping, const rove_ring_layout &layout)
	{
		auto *base = static_cast<std::byte *>(mapping);

		control_ = reinterpret_cast<rove_ring_control *>(base + layout.control_offset);
		slots_ = base + layout.slots_offset;
		depth_ = layout.depth;
		stride_ = layout.stride;
	}

	[[nodiscard]] bool is_attached() const { return control_ != nullptr; }
	[[nodiscard]] uint32_t depth() const { return depth_; }
	[[nodiscard]] uint32_t stride() const { return stride_; }

	template <typename Entry> [[nodiscard]] Entry &slot(uint32_t index) const
	{
		return *reinterpret_cast<Entry *>(slots_ + size_t{index & (depth_ - 1)} * stride_);
	}

	[[nodiscard]] std::atomic_ref<__u32> tail() const
	{
		return std::atomic_ref{control_->tail};
	}
	[[nodiscard]] std::atomic_ref<__u32> head() const
	{
		return std::atomic_ref{control_->head};
	}
	[[nodiscard]] std::atomic_ref<__u32> arm() const { return std::atomic_ref{control_->arm}; }

	// The acquire pairs with the kernel's release in rove_ring_set_flags().
	[[nodiscard]] uint32_t flags() const
	{
		return std::atomic_ref{control_->flags}.load(std::memory_order_acquire);
	}

	[[nodiscard]] bool wants_busy_poll() const
	{
		return std::atomic_ref{control_->busy_poll}.load(std::memory_order_relaxed);
	}

	// The kernel sets this before the ring is first mapped.
	[[nodiscard]] bool is_strict() const { return control_->strict; }
	[[nodiscard]] uint32_t blamed() const
	{
		return std::atomic_ref{control_->blamed}.load(std::memory_order_relaxed);
	}

private:
	rove_ring_control *control_ = nullptr;
	std::byte *slots_ = nullptr;
	uint32_t depth_ = 0;
	uint32_t stride_ = 0;
};

} // namespace rove
