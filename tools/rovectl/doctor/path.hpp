// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The doctor's checks of the network path to a peer: the route, the source GID and the MTU.
#pragma once

#include "doctor/finding.hpp"
#include "host/rdma.hpp"

namespace rovectl
{

// `peer` is a host name or an address. This sends UDP probes to it, and may take some seconds.
Findings diagnose_path(const std::string &peer, const std::vector<Device> &devices,
		       const Netdevs &netdevs);

} // namespace rovectl
