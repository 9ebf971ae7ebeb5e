// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What ethtool shows of a netdev. What its driver does not report keeps the default here.
#pragma once

#include "host/netdev.hpp"

namespace rovectl
{

struct NicSettings {
	explicit NicSettings(const Netdev &netdev);

	std::string driver;
	bool has_lro = false;
	Strings unused_features; // those that are off, and can be turned on
	unsigned rx_queues = 1;
	bool hashes_udp_ports = true; // of IPv4, to choose a receive queue
	unsigned rx_usecs = 0;
};

} // namespace rovectl
