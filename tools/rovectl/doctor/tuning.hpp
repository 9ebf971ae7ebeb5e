// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The doctor's checks of the host settings that rove's speed depends on.
#pragma once

#include "doctor/finding.hpp"
#include "host/rdma.hpp"

namespace rovectl
{

// A host may have good reasons for any of these settings, so the findings are all "ok".
Findings diagnose_tuning(const Device &device, const Netdevs &netdevs);

} // namespace rovectl
