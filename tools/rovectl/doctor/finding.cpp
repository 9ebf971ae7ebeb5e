// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "doctor/finding.hpp"

#include <algorithm>
#include <array>

namespace rovectl
{

bool is_healthy(const Findings &findings)
{
	return std::none_of(findings.begin(), findings.end(),
			    [](const Finding &finding) { return finding.level == Finding::fault; });
}

const char *level_name(Finding::Level level)
{
	return std::array{"ok", "warning", "fault"}.at(level);
}

} // namespace rovectl
