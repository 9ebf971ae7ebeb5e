// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <array>

#include <rove/abi.h>

// A ring in plain memory, for a test to play the kernel's part.
template <typename Entry, uint32_t depth> struct FakeRing {
	rove_ring_control control{};
	std::array<Entry, depth> slots{};

	static constexpr rove_ring_layout layout{0, sizeof(control), depth, sizeof(Entry)};

	void push(const Entry &entry) { slots[control.tail++ % depth] = entry; }
};
