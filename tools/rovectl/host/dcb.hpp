// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Priority flow control and a NIC's map from DSCP to priority, through DCB netlink.
#pragma once

#include "host/netdev.hpp"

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
	uint8_t dcbx = 0; // DCB_CAP_DCBX_*, or 0 if the driver does not say
};

// The NICs whose PFC settings apply to this netdev: the netdev itself if it has DCB, or else those
// below it, for a VLAN, a macvlan or a bond.
std::vector<Nic> nics_of(const Netdev &netdev, const Netdevs &netdevs);
// Returns nothing if the netdev has no PFC settings.
std::optional<Nic> read_nic(const Netdev &netdev);
void set_pfc(const std::string &nic, uint8_t mask);
void set_dcbx(const std::string &nic, uint8_t mode);
// The mode that takes IEEE settings, if the NIC is in CEE mode and the host may change that.
std::optional<uint8_t> ieee_mode_for(const Nic &nic);
// Adds what is known of why a NIC has refused a setting, and how to get round that.
Error explain_refusal(const Error &error, const Nic &nic, const Netdevs &netdevs);
// Adds the rule if `wanted`, and otherwise deletes it.
void set_dscp_rule(const std::string &nic, DscpRule rule, bool wanted);
// Formats a mask of priorities as "3,4" or "none".
std::string priorities_text(uint8_t mask);

} // namespace rovectl
