// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "doctor/tuning.hpp"

#include <algorithm>
#include <fstream>

#include "doctor/nat.hpp"
#include "host/ethtool.hpp"

namespace rovectl
{
namespace
{

constexpr unsigned mtu_for_largest_packets = 4200;

struct Adviser {
	void advise(const std::string &cause, const std::string &fix)
	{
		findings.push_back({Finding::ok, "tuning", device.name, cause, fix});
	}

	void check_mtu(const Netdev &netdev);
	void check_nic(const Netdev &netdev);
	void check_numa(const Netdev &netdev);
	void check_connection_tracking();

	const Device &device;
	Findings findings;
};

void Adviser::check_mtu(const Netdev &netdev)
{
	if (roce_mtu(netdev.mtu) < roce_mtu(mtu_for_largest_packets) &&
	    netdev.max_mtu >= mtu_for_largest_packets)
		advise("a larger MTU would need fewer packets, if the whole path has it",
		       fmt::format("ip link set {} mtu {}", quote(netdev.name),
				   mtu_for_largest_packets));
}

void Adviser::check_nic(const Netdev &netdev)
{
	const std::string name = quote(netdev.name);
	const NicSettings nic(netdev);
	const auto could_have = [&](const char *feature) {
		return std::count(nic.unused_features.begin(), nic.unused_features.end(), feature);
	};

	if (could_have("tx-udp-segmentation"))
		advise(name + " could cut trains into frames, and leaves that to the CPU",
		       "ethtool -K " + name + " tx-udp-segmentation on");
	// A veth passes trains whole.
	if (could_have("rx-gro") && netdev.kind != "veth")
		advise(name + " has GRO off, and so merges no trains",
		       "ethtool -K " + name + " gro on");
	if (nic.rx_queues > 1 && !nic.hashes_udp_ports)
		advise(name + " gives all of a peer's QPs to one receive queue, and so to one CPU",
		       "ethtool -N " + name + " rx-flow-hash udp4 sdfn");
	if (nic.rx_usecs)
		advise(fmt::format("{} delays its interrupts by up to {} us, which programs wait "
				   "for unless they spin on their CQ",
				   name, nic.rx_usecs),
		       "ethtool -C " + name + " rx-usecs 0");
}

void Adviser::check_numa(const Netdev &netdev)
{
	const auto node = to_number(
		read_value("/sys/class/net/" + netdev.name + "/device/numa_node").value_or(""));

	if (node && exists("/sys/devices/system/node/node1"))
		advise(fmt::format("{} is on NUMA node {}, where programs are best run too",
				   quote(netdev.name), *node),
		       fmt::format("numactl --cpunodebind={0} --preferred={0} PROGRAM", *node));
}

// Only root can read the table, and it shows only ports that have been in use lately.
void Adviser::check_connection_tracking()
{
	std::ifstream table("/proc/net/nf_conntrack");
	std::string line;

	while (std::getline(table, line) && line.find(" dport=4791 ") == std::string::npos)
		;
	if (table)
		advise("connection tracking looks up each of rove's packets", untrack_command);
}

} // namespace

Findings diagnose_tuning(const Device &device, const Netdevs &netdevs)
{
	const Netdev &own = netdevs.get(device.netdev);
	Adviser adviser{device, {}};

	adviser.check_mtu(own);
	for (const Netdev &netdev : netdevs.all) {
		if (!netdevs.is_at_or_above(own, netdev))
			continue;
		adviser.check_nic(netdev);
		adviser.check_numa(netdev);
	}
	adviser.check_connection_tracking();
	return adviser.findings;
}

} // namespace rovectl
