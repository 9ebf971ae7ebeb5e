// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Says whether RoCE to a peer is encrypted: by IPsec, by MACsec, or inside WireGuard.
#pragma once

#include "doctor/finding.hpp"
#include "host/netdev.hpp"

namespace rovectl
{

inline constexpr uint16_t roce_port = 4791;

// For packets from `source` that leave by `exit`.
Finding diagnose_encryption(const Address &source, const Address &peer, const Netdev &exit,
			    const Netdevs &netdevs);

} // namespace rovectl
