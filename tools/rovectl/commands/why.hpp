// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The kernel's journal of recent failures.
#pragma once

#include "host/rdma.hpp"

namespace rovectl
{

struct Failure {
	uint64_t number = 0;  // rises from one to the next
	uint64_t time_ns = 0; // since 1970
	std::string device;   // empty if it has been deleted, or cannot be seen from here
	uint64_t qpn = 0;     // these two are 0 if there is none
	uint64_t pid = 0;
	uint64_t count = 0;
	uint64_t code = 0; // as in vendor_err
	std::string reason;
	std::string message;
	std::string hint;
	std::string program;
	bool is_finding = false;      // a bug that "strict" has exposed
	bool is_probe = false;	      // a refusal after which the process asked for less
	bool stands_for_lost = false; // for findings of other processes that the journal has lost
};

using Failures = std::vector<Failure>;

// Whose failures are wanted. An empty name and a pid of 0 stand for all.
struct FailureFilter {
	std::string device;
	uint64_t pid = 0;

	bool is_open() const { return device.empty() && !pid; }
};

// Returns the failures that this user may see, oldest first. Findings of "strict" outlast their
// device, and other records do not. The record which says that findings were lost passes every
// filter, as the lost findings might have.
Failures read_failures(const FailureFilter &filter);
// Removes `failures` from the journal. read_failures() must have returned them for this filter.
void clear_failures(const Failures &failures, const FailureFilter &filter);

} // namespace rovectl
