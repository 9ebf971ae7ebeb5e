// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Prometheus metrics for the devices of this network namespace.
#pragma once

#include <string>

namespace rovectl
{

// Serves /metrics at "ADDRESS:PORT", or at a bare port of the loopback, until told to stop.
void serve_metrics(const std::string &listen);

} // namespace rovectl
