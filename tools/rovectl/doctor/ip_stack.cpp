// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "doctor/ip_stack.hpp"

#include <algorithm>

#include <net/if_arp.h>

#include "host/ethtool.hpp"

namespace rovectl
{
namespace
{

constexpr uint64_t strict = 1;

uint64_t sysctl(const std::string &path)
{
	return to_number(read_value("/proc/sys/net/" + path).value_or("")).value_or(0);
}

// Linux goes by the greater of a netdev's own value and that of "all".
uint64_t ipv4_setting(const Netdev &netdev, const std::string &name)
{
	return std::max(sysctl("ipv4/conf/all/" + name),
			sysctl("ipv4/conf/" + netdev.name + "/" + name));
}

int vrf_of(const Netdev &netdev, const Netdevs &netdevs)
{
	const Netdev *master = netdevs.find(netdev.master);

	return master && master->kind == "vrf" ? master->index : 0;
}

// Another NIC that hears the ARP requests for this address.
const Netdev *twin_of(const Netdev &netdev, const Address &address, const Netdevs &netdevs)
{
	const auto has_it = [&](const Subnet &subnet) { return subnet.contains(address); };

	for (const Netdev &other : netdevs.all)
		if (other.index != netdev.index && other.is_up && other.type == ARPHRD_ETHER &&
		    vrf_of(other, netdevs) == vrf_of(netdev, netdevs) &&
		    std::any_of(other.subnets.begin(), other.subnets.end(), has_it))
			return &other;
	return nullptr;
}

std::optional<Finding> twin_fault(const Device &device, const Gid &gid, const Netdevs &netdevs)
{
	const Netdev &netdev = netdevs.get(gid.netdev);
	const Netdev *twin =
		gid.address.is_ipv4() ? twin_of(netdev, gid.address, netdevs) : nullptr;

	if (!twin)
		return std::nullopt;
	if (!ipv4_setting(*twin, "arp_ignore") && !ipv4_setting(*twin, "arp_filter"))
		return Finding{
			Finding::warning, "arp", device.name,
			fmt::format("{} is on the same subnet and answers ARP for {} too, so that "
				    "one NIC may receive for both",
				    quote(twin->name), gid.address.text()),
			"sysctl -w net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2 "
			"net.ipv4.conf.all.rp_filter=2"};

	// Any two other addresses of the subnet will do, as at most one is the twin's.
	for (const uint8_t bit : {1, 2}) {
		Address neighbour = gid.address;

		neighbour.bytes.back() ^= bit;
		if (auto fault = reverse_path_fault(device, gid, neighbour, netdevs))
			return fault;
	}
	return std::nullopt;
}

// Programs that are given no index take 0, which ib_core makes from the MAC address.
std::optional<Finding> first_gid_fault(const Device &device, const Netdev &netdev,
				       const Netdevs &netdevs)
{
	const std::vector<Gid> gids = list_gids(device);
	const auto best = best_gid(device, netdevs);
	// The netdev of GID 0. For a device on a VLAN, that is the netdev beneath the VLAN.
	const Netdev *owner = gids.empty() ? nullptr : netdevs.find(gids.front().netdev);

	if (!best || !owner || is_usable(gids.front(), device, netdevs))
		return std::nullopt;

	const bool has_ipv6 = exists("/proc/sys/net/ipv6") &&
			      !sysctl("ipv6/conf/" + owner->name + "/disable_ipv6");
	const bool has_other =
		std::any_of(owner->addresses.begin(), owner->addresses.end(),
			    [](const Address &each) { return each.is_link_local(); });

	// Without a link-local address at all, somebody has chosen to do without.
	return Finding{
		has_ipv6 && !has_other ? Finding::ok : Finding::warning, "address", device.name,
		fmt::format("GID index 0 is not an address of {}, so programs need index {}",
			    quote(netdev.name), best->index),
		has_ipv6 && !has_other ? "" :
					 fmt::format("ib_write_bw -d {} -x {}    # or the like",
						     quote(device.name), best->index)};
}

// The usable IPv4 GIDs of this namespace's other devices.
std::vector<Gid> other_rails(const Device &device, const Netdevs &netdevs)
{
	std::vector<Gid> rails;

	for (const Device &other : local_rove_devices())
		if (other.index != device.index)
			for (const Gid &gid : list_gids(other))
				if (gid.address.is_ipv4() && is_usable(gid, other, netdevs))
					rails.push_back(gid);
	return rails;
}

// rove's packets leave by their GID's netdev even if they are for this host. When they come back
// in, Linux takes them for forged, unless its own route to their source leads out of the host too.
std::optional<Finding> rail_fault(const Device &device, const Gid &from, const Gid &to,
				  const Netdevs &netdevs)
{
	const Netdev &near = netdevs.get(from.netdev), &far = netdevs.get(to.netdev);
	const auto out = route_from(from.address, to.address, near.index);
	const auto back = route_from(to.address, from.address, vrf_of(far, netdevs));
	Strings settings;

	if (!out || out->is_local || !back || !back->is_local)
		return std::nullopt;
	for (const Netdev *end : {&near, &far}) {
		if (!ipv4_setting(*end, "accept_local"))
			settings.push_back(quote("net/ipv4/conf/" + end->name + "/accept_local") +
					   "=1");
		if (ipv4_setting(*end, "rp_filter") == strict)
			settings.push_back(quote("net/ipv4/conf/" + end->name + "/rp_filter") +
					   "=2");
	}
	if (settings.empty())
		return std::nullopt;
	return Finding{
		Finding::fault, "accept_local", device.name,
		fmt::format("Linux drops what {} sends to {} across the network, as it comes from "
			    "this host; that needs accept_local, and no strict rp_filter",
			    from.address.text(), to.address.text()),
		"sysctl -w " + join(settings, " ")};
}

// Reports the first other device of this host that this one cannot talk to. That is only a warning,
// as the device's programs may talk only to other hosts.
std::optional<Finding> first_rail_warning(const Device &device, const Netdevs &netdevs)
{
	const auto own = best_gid(device, netdevs);

	if (!own || !own->address.is_ipv4())
		return std::nullopt;
	for (const Gid &other : other_rails(device, netdevs)) {
		if (auto finding = rail_fault(device, *own, other, netdevs)) {
			finding->level = Finding::warning;
			return finding;
		}
	}
	return std::nullopt;
}

} // namespace

std::optional<Finding> accept_local_fault(const Device &device, const Gid &gid, const Address &peer,
					  const Netdevs &netdevs)
{
	for (const Gid &other : other_rails(device, netdevs))
		if (other.address == peer)
			return rail_fault(device, gid, other, netdevs);
	return std::nullopt;
}

std::optional<Finding> reverse_path_fault(const Device &device, const Gid &gid, const Address &peer,
					  const Netdevs &netdevs)
{
	const Netdev &netdev = netdevs.get(gid.netdev);

	if (!peer.is_ipv4() || ipv4_setting(netdev, "rp_filter") != strict)
		return std::nullopt;

	const auto route = route_from(gid.address, peer, vrf_of(netdev, netdevs));
	const Netdev *exit = route && !route->is_local ? netdevs.find(route->netdev) : nullptr;

	if (!exit || exit == &netdev)
		return std::nullopt;
	return Finding{Finding::fault, "rp_filter", device.name,
		       fmt::format("rp_filter drops what comes in on {} from {}, as the route back "
				   "is by {}",
				   quote(netdev.name), peer.text(), quote(exit->name)),
		       "sysctl -w " + quote("net/ipv4/conf/" + netdev.name + "/rp_filter=2")};
}

Findings diagnose_ip_stack(const Device &device, const Netdevs &netdevs)
{
	const Netdev &netdev = netdevs.get(device.netdev);
	const NicSettings nic(netdev);
	Findings findings;

	if (const auto fault = first_gid_fault(device, netdev, netdevs))
		findings.push_back(*fault);
	for (const Gid &gid : list_gids(device))
		if (is_usable(gid, device, netdevs))
			if (const auto fault = twin_fault(device, gid, netdevs))
				findings.push_back(*fault);
	if (const auto warning = first_rail_warning(device, netdevs))
		findings.push_back(*warning);
	if (vrf_of(netdev, netdevs) && netdev.kind.empty() && !sysctl("ipv4/udp_l3mdev_accept"))
		findings.push_back(
			{Finding::warning, "offloads", device.name,
			 "in a VRF, GRO does not find rove's socket, and merges no trains",
			 "sysctl -w net.ipv4.udp_l3mdev_accept=1"});
	if (nic.driver == "vmxnet3" && nic.has_lro)
		findings.push_back({Finding::warning, "offloads", device.name,
				    "vmxnet3 skips GRO while LRO is on, and so merges no trains",
				    "ethtool -K " + quote(netdev.name) + " lro off"});
	return findings;
}

} // namespace rovectl
