// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Settings of the host's IP stack that an adapter's traffic would never meet.
#pragma once

#include "doctor/finding.hpp"
#include "host/rdma.hpp"

namespace rovectl
{

// Returns warnings and faults only, and nothing for a setting that is right.
Findings diagnose_ip_stack(const Device &device, const Netdevs &netdevs);
// Whether Linux drops what this GID sends to `peer`, an address of another device of this host, for
// coming from a local address.
std::optional<Finding> accept_local_fault(const Device &device, const Gid &gid, const Address &peer,
					  const Netdevs &netdevs);
// Whether the reverse-path filter drops what `peer` sends to this GID.
std::optional<Finding> reverse_path_fault(const Device &device, const Gid &gid, const Address &peer,
					  const Netdevs &netdevs);

} // namespace rovectl
