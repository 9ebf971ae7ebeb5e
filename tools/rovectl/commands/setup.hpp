// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The commands that change one device: up, down and set.
#pragma once

#include "commands/device_setup.hpp"

namespace rovectl
{

struct UpOptions {
	// If given, "up" fails, and undoes its changes, unless the device is usable by then.
	std::optional<unsigned> timeout_s;
	std::string
		persist_to; // the path of a rove.conf that is to have the settings too, or empty
	bool dry_run = false;
};

Outcome run_up(DeviceConfig config, const UpOptions &options);
Outcome run_down(const std::string &name, bool force, bool dry_run);
Outcome run_set(const std::string &name, DeviceConfig config, bool dry_run);

} // namespace rovectl
