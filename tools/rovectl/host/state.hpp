// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The files in /run/rove, where rovectl keeps state between runs. They last until the next boot,
// and anybody may read them.
#pragma once

#include "base.hpp"

namespace rovectl
{

// The lines of the file, or none if it does not exist.
Strings read_state_file(const std::string &name);
// Replaces the file atomically, or removes it if there are no lines. Needs lock_changes().
void write_state_file(const std::string &name, const Strings &lines);
// Keeps other rovectl processes from changing anything until the result is destroyed. Needs root.
Descriptor lock_changes();

} // namespace rovectl
