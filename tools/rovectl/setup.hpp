// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The commands that change devices: up, down, set and apply.
#pragma once

#include "rdma.hpp"
#include "settings.hpp"
#include "transaction.hpp"

namespace rovectl
{

struct Outcome {
	std::string device; // empty if there is none
	std::string netdev;
	std::optional<Gid> gid;
	std::vector<Change> changes;
	Strings notes;
};

// With `patience_s`, it fails unless the device is usable by then.
Outcome up(Wish wish, std::optional<unsigned> patience_s, bool dry_run);
Outcome down(const std::string &name, bool dry_run);
Outcome set(const std::string &name, Wish wish, bool dry_run);
// `only` is a netdev's name or its folder in sysfs, or empty for all.
std::vector<Outcome> apply(std::vector<Wish> wishes, const std::string &only, bool dry_run);

} // namespace rovectl
