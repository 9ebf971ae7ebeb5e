// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "commands/status.hpp"

#include <chrono>

#include "commands/settings.hpp"
#include "host/rdma_cm.hpp"
#include "host/state.hpp"

namespace rovectl
{
namespace
{

// The name has the device's index and GUID, so that a later device of the same name does not
// inherit the baseline.
std::string baseline_file(const Device &device)
{
	return fmt::format("counters-{}-{:016x}", device.index, device.guid);
}

} // namespace

std::string Status::setting(const std::string &key) const
{
	for (const auto &[name, value] : settings)
		if (name == key && value)
			return *value;
	return "unknown";
}

unsigned Status::dscp() const
{
	return to_number(setting("traffic_class")).value_or(0) >> 2;
}

unsigned Status::priority() const
{
	const Strings map = split(setting("dscp2prio"), " ");

	return dscp() < map.size() ? to_number(map[dscp()]).value_or(0) : 0;
}

std::optional<std::string> read_setting(const Device &device, const std::string &key)
{
	return key.starts_with("cm_") ? read_cm_setting(device, key) : read_value(device.file(key));
}

Status status_of(const Device &device)
{
	const Netdevs netdevs;
	Status status{device, {}, best_gid(device, netdevs), {}, {}};

	if (const Netdev *netdev = device.in_this_netns ? netdevs.find(device.netdev) : nullptr) {
		status.mtu = netdev->mtu;
		status.nics = nics_of(*netdev, netdevs);
	}
	for (const DeviceFile &file : device_files)
		status.settings.emplace_back(file.name, read_setting(device, file.name));
	for (const char *key : cm_keys)
		status.settings.emplace_back(key, read_setting(device, key));
	status.settings.emplace_back("roce_v1", read_setting(device, "roce_v1"));
	return status;
}

std::vector<GidRow> gid_rows(const std::vector<Device> &devices)
{
	const Netdevs netdevs;
	std::vector<GidRow> rows;

	for (const Device &device : devices) {
		const auto best = best_gid(device, netdevs);

		for (const Gid &gid : list_gids(device))
			rows.push_back({device.name, gid, is_usable(gid, device, netdevs),
					best && best->index == gid.index});
	}
	return rows;
}

Counters counters_since_cleared(const Device &device)
{
	Counters counters = read_counters(device);
	const Strings baseline = read_state_file(baseline_file(device));

	// A baseline of another length, or above any counter, was saved for an earlier device and
	// is ignored.
	if (baseline.size() != counters.size())
		return counters;
	for (size_t i = 0; i < counters.size(); i++)
		if (counters[i].value < to_number(baseline[i]).value_or(0))
			return counters;
	for (size_t i = 0; i < counters.size(); i++)
		counters[i].value -= to_number(baseline[i]).value_or(0);
	return counters;
}

uint64_t time_of_clearing(const Device &device)
{
	const Strings lines = read_state_file(baseline_file(device) + "-time");

	return lines.empty() ? 0 : to_number(lines.front()).value_or(0);
}

void clear_counters(const Device &device)
{
	const Descriptor lock = lock_changes();
	Strings baseline;

	for (const Counter &counter : read_counters(device))
		baseline.push_back(std::to_string(counter.value));
	write_state_file(baseline_file(device), baseline);
	write_state_file(
		baseline_file(device) + "-time",
		{std::to_string(std::chrono::nanoseconds(
					std::chrono::system_clock::now().time_since_epoch())
					.count())});
}

void remove_counter_baseline(const Device &device)
{
	write_state_file(baseline_file(device), {});
	write_state_file(baseline_file(device) + "-time", {});
}

} // namespace rovectl
