// SPDX-License-Identifier: GPL-2.0-only OR MIT
// "rovectl inject": changes and lists a device's rules.
#pragma once

#include "commands/rule.hpp"
#include "host/rdma.hpp"

namespace rovectl
{

struct DeviceRules {
	std::string device;
	std::vector<Rule> rules;
};

// Clears the rules if asked, and then adds those of `words`. Returns what the device has then.
DeviceRules run_inject(const Device &device, const Strings &words, bool clear);

} // namespace rovectl
