// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Looks for what would keep programs from working, and says how to mend it.
#pragma once

#include "rdma.hpp"

namespace rovectl
{

struct Finding {
	enum Level { ok, warning, fault };

	Level level = ok;
	std::string check;
	std::string device; // empty for one of the host
	std::string cause;
	std::string fix;
};

using Findings = std::vector<Finding>;

// `peer` is a host name, an address, or empty.
Findings examine(const std::string &peer);
Findings examine_path(const std::string &peer, const std::vector<Device> &devices,
		      const Netdevs &netdevs);

} // namespace rovectl
