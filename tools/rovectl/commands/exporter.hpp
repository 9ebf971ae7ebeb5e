// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Prometheus metrics for the devices of this network namespace.
#pragma once

#include <string>

namespace rovectl
{

// Serves /metrics until SIGINT or SIGTERM. `listen` is "ADDRESS:PORT", or a port on 127.0.0.1.
void serve_metrics(const std::string &listen);

} // namespace rovectl
