// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The QoS settings that a lossless device needs on its netdev and on the NICs below it: PFC, DSCP
// rules and a VLAN's egress map. The original values are saved in /run/rove. Several devices may
// share a NIC, so a value is restored only when the last device that relies on it is removed.
#pragma once

#include "commands/settings.hpp"
#include "commands/transaction.hpp"
#include "host/netdev.hpp"

namespace rovectl
{

// How a device marks its data packets.
struct PacketMarking {
	unsigned dscp = 0;
	unsigned priority = 0;
	bool trusts_dscp = false;
};

// `owner` is the device's netdev. Both append what they change to `changes`. The first returns
// notes for the user on what the NICs could not do.
Strings apply_netdev_qos(Transaction &transaction, std::vector<Change> &changes,
			 const Netdev &owner, const DeviceConfig &config,
			 const PacketMarking &marking);
void restore_netdev_qos(Transaction &transaction, std::vector<Change> &changes,
			const Netdev &owner);
// The ifindexes of the netdevs for which restore_netdev_qos() has something to do.
std::vector<int> netdevs_with_qos_claims();

} // namespace rovectl
