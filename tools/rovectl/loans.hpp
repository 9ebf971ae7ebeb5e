// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Settings of netdevs that a device borrows. Several devices may share a NIC, so the value from
// before comes back when the last of them goes.
#pragma once

#include "netdev.hpp"
#include "transaction.hpp"

namespace rovectl
{

struct Knob {
	// Notes in /run hold these numbers, and may outlast an upgrade.
	enum Kind : unsigned {
		pfc = 0,	     // a NIC's mask of priorities
		dscp_priorities = 1, // the same, for the DSCP that is `key`
		vlan_pcp = 2,	     // a VLAN's tag for the priority that is `key`
	};

	Kind kind = pfc;
	int netdev = 0;
	unsigned key = 0;

	bool operator==(const Knob &) const = default;
};

// `owner` is the device's netdev.
void borrow(Transaction &transaction, std::vector<Change> &changes, const Netdev &owner,
	    const Knob &knob, unsigned value);
void give_back(Transaction &transaction, std::vector<Change> &changes, const Netdev &owner);

} // namespace rovectl
