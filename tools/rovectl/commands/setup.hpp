// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The commands that change devices: up, down, set and apply.
#pragma once

#include "commands/device_setup.hpp"

namespace rovectl
{

// If `timeout_s` is given, this fails, and undoes its changes, unless the device is usable by then.
Outcome run_up(DeviceConfig config, std::optional<unsigned> timeout_s, bool dry_run);
Outcome run_down(const std::string &name, bool dry_run);
Outcome run_set(const std::string &name, DeviceConfig config, bool dry_run);
// `only` limits it to one netdev, given by name or by its folder in sysfs. Empty means all.
std::vector<Outcome> run_apply(std::vector<DeviceConfig> sections, const std::string &only,
			       bool dry_run);

} // namespace rovectl
