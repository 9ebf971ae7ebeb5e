// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Conditions on the host that keep a device from working. Each is described as an Error, with its
// fix, so that "up" and "doctor" report it in the same words.
#pragma once

#include "host/rdma.hpp"

namespace rovectl
{

// Why the netdev cannot carry RoCE packets, if it is down, has no carrier or has too small an MTU.
std::optional<Error> link_fault(const Netdev &netdev);
// The error for a netdev that the caller has found to have no IP address.
Error address_fault(const Netdev &netdev);
// What holds UDP port 4791 in this network namespace, if anything does.
std::optional<Error> port_conflict();
// Another driver's RoCE device on this netdev, if there is one.
std::optional<Error> device_conflict(const std::string &netdev);

} // namespace rovectl
