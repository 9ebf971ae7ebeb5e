// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Kernel modules, through libkmod.
#pragma once

#include "base.hpp"

namespace rovectl
{

// A module that is built into the kernel counts as loaded.
bool is_loaded(const std::string &module);
bool is_installed(const std::string &module);
void load_module(const std::string &module);

} // namespace rovectl
