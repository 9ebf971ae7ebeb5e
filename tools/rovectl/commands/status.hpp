// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Gathers the data for the commands "show", "gids", "qps" and "counters".
#pragma once

#include "host/dcb.hpp"
#include "host/rdma.hpp"

namespace rovectl
{

struct Status {
	Device device;
	std::optional<unsigned> mtu; // the netdev's, if that is in this namespace
	std::optional<Gid> gid;
	std::vector<std::pair<std::string, std::optional<std::string>>> settings;
	std::vector<Nic> nics;

	std::string setting(const std::string &key) const;
	unsigned dscp() const;
	unsigned priority() const;
};

struct GidRow {
	std::string device;
	Gid gid;
	bool is_usable = false;
	bool is_best = false;
};

struct CounterSample {
	Device device;
	Counters counters;	   // since they were cleared
	std::vector<double> rates; // per second, for each counter; empty unless watching
};

Status status_of(const Device &device);
std::optional<std::string> read_setting(const Device &device, const std::string &key);
std::vector<GidRow> gid_rows(const std::vector<Device> &devices);

// Monitoring needs the kernel's counters never to fall. So clearing saves their values in /run/rove
// as a baseline, which rovectl subtracts when it reads them.
Counters counters_since_cleared(const Device &device);
// When the counters were last cleared, in nanoseconds since 1970, or 0 if they never were.
uint64_t time_of_clearing(const Device &device);
void clear_counters(const Device &device);
void remove_counter_baseline(const Device &device);

} // namespace rovectl
