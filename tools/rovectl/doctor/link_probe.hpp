// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Tests the MTU of a link whose other end has a firewall that lets nothing but RoCE through.
#pragma once

#include "host/netdev.hpp"

namespace rovectl
{

// Whether `neighbour` answers a small request for its MAC address, but none of `size` bytes.
// Returns nothing if it answers neither, or if this process lacks CAP_NET_RAW.
std::optional<bool> link_loses(unsigned size, const Netdev &netdev, const Address &source,
			       const Address &neighbour);

} // namespace rovectl
