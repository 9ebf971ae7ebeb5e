// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The result of one check of "rovectl doctor".
#pragma once

#include "base.hpp"

namespace rovectl
{

struct Finding {
	enum Level { ok, warning, fault };

	Level level = ok;
	std::string check;
	std::string device; // empty if the finding is about the host as a whole
	std::string cause;
	std::string fix;
};

using Findings = std::vector<Finding>;

// Warnings do not count against health.
bool is_healthy(const Findings &findings);
const char *level_name(Finding::Level level);

} // namespace rovectl
