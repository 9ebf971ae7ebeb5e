// SPDX-License-Identifier: GPL-2.0-only OR MIT
// rove.conf, as rove.conf(5) describes it.
#pragma once

#include "settings.hpp"

namespace rovectl
{

// One for each section. The first mistake is thrown, with its line.
std::vector<Wish> read_config(const std::string &path);

} // namespace rovectl
