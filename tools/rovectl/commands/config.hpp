// SPDX-License-Identifier: GPL-2.0-only OR MIT
// rove.conf, as rove.conf(5) describes it.
#pragma once

#include "commands/settings.hpp"

namespace rovectl
{

// Returns the file's sections in order. Throws at the first mistake, naming its line.
std::vector<DeviceConfig> read_config(const std::string &path);

} // namespace rovectl
