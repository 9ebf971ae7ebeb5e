// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What the kinds of flow in rove-crowd have in common.
#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "support/verbs.hpp"

using Clock = std::chrono::steady_clock;

struct Host {
	std::string device;
	std::string address;
	std::string netns; // where its TCP sockets are made

	[[nodiscard]] std::string spec() const { return device + "," + address; }
};

struct Hosts {
	Host receiver;
	std::vector<Host> senders;
};

// Only what is delivered between the two counts.
struct Period {
	Clock::time_point warm;
	Clock::time_point end;
};

struct Tally {
	uint64_t bytes = 0;
	Clock::duration longest_stall{};
	Clock::time_point moved; // when it last delivered something
	bool failed = false;

	void add(uint64_t more, const Period &period)
	{
		const auto now = std::min(Clock::now(), period.end);

		if (now >= period.warm) {
			bytes += now < period.end ? more : 0;
			longest_stall = std::max(longest_stall, now - std::max(moved, period.warm));
		}
		moved = now;
	}
};
