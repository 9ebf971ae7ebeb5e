// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The kernel's journal of recent failures.
#pragma once

#include "host/rdma.hpp"

namespace rovectl
{

struct Failure {
	uint64_t number = 0;  // rises from one to the next
	uint64_t time_ns = 0; // since 1970
	std::string device;
	uint64_t qpn = 0; // these two are 0 if there is none
	uint64_t pid = 0;
	uint64_t count = 0;
	uint64_t code = 0; // as in vendor_err
	std::string reason;
	std::string message;
	std::string hint;
};

using Failures = std::vector<Failure>;

// Those of these devices that this user may see, oldest first. Throws if the module has no journal.
Failures read_failures(const std::vector<Device> &devices);

} // namespace rovectl
