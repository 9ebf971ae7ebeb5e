// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Recognises NAT. RoCE does not survive it, because the ICRC covers the addresses and the ports.
#pragma once

#include "doctor/finding.hpp"
#include "host/netdev.hpp"

namespace rovectl
{

inline constexpr const char *container_command =
	"docker run --network=host --device=/dev/infiniband --ulimit memlock=-1 IMAGE    # or a "
	"macvlan, as in containers.md";

// Keeps rove's packets from connection tracking, and so from this namespace's NAT rules too.
inline constexpr const char *untrack_command =
	"nft 'add table inet rove_notrack;"
	" add chain inet rove_notrack in { type filter hook prerouting priority raw; };"
	" add chain inet rove_notrack out { type filter hook output priority raw; };"
	" add rule inet rove_notrack in udp dport 4791 notrack;"
	" add rule inet rove_notrack out udp dport 4791 notrack'";

// Warns if this is a container on a bridge, or a host that has been translating such a one's RoCE.
std::optional<Finding> diagnose_nat(const Netdevs &netdevs);
// Call when `peer` has just failed to answer RoCE packets from `source`, which leave by `route`.
std::optional<Finding> blame_nat(const Address &source, const Address &peer, const Route &route,
				 const Netdevs &netdevs);

} // namespace rovectl
