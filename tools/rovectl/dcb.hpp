// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Priority flow control and a NIC's map from DSCP to priority, through DCB netlink.
#pragma once

#include "netdev.hpp"

namespace rovectl
{

struct DscpRule {
	uint8_t dscp = 0;
	uint8_t priority = 0;

	bool operator==(const DscpRule &) const = default;
};

struct Nic {
	std::string name;
	int index = 0;
	uint8_t pfc = 0; // a bit for each priority
	std::vector<DscpRule> rules;
};

// Those that have PFC: the netdev itself, or else the ones under a VLAN, a macvlan or a bond.
std::vector<Nic> nics_of(const Netdev &netdev, const Netdevs &netdevs);
std::optional<Nic> read_nic(const Netdev &netdev);
void set_pfc(const std::string &nic, uint8_t mask);
void set_rule(const std::string &nic, DscpRule rule, bool wanted);
// As "3,4" or "none".
std::string priorities_text(uint8_t mask);

} // namespace rovectl
