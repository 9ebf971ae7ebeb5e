// SPDX-License-Identifier: GPL-2.0-only OR MIT
// "rovectl doctor": looks for what would keep RDMA programs from working, and suggests fixes.
#pragma once

#include "doctor/finding.hpp"

namespace rovectl
{

// Checks the host and its devices and, unless `peer` is empty, the path to that host name or
// address.
Findings run_doctor(const std::string &peer);

} // namespace rovectl
