// SPDX-License-Identifier: GPL-2.0-only OR MIT
// "rovectl apply": makes the host's devices what they would be after a boot with this rove.conf.
#pragma once

#include "commands/config.hpp"
#include "commands/device_setup.hpp"

namespace rovectl
{

struct ApplyOptions {
	std::string only; // one netdev, by name or by its folder in sysfs; empty means all
	bool dry_run = false;
	bool keep = false;  // delete no device for having no section
	bool force = false; // delete a device even if it is in use
};

// Each netdev's changes are made all together or not at all, whatever becomes of the others'.
Outcomes run_apply(const std::string &path, const ApplyOptions &options);

} // namespace rovectl
