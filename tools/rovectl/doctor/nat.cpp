// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The table of tracked connections proves NAT, but only root can read it, and a container cannot
// read its host's. There the doctor goes by how the container is wired.
#include "doctor/nat.hpp"

#include <algorithm>
#include <fstream>

#include <arpa/inet.h>

namespace rovectl
{
namespace
{

constexpr const char *own_table = "/proc/net/nf_conntrack",
		     *hosts_table = "/proc/1/net/nf_conntrack";

struct Translation {
	Address source;
	Address peer;
	std::string text;
};

Address parse_address(const std::string &text)
{
	const int family = text.find(':') == std::string::npos ? AF_INET : AF_INET6;
	Address raw;

	inet_pton(family, text.c_str(), raw.bytes.data());
	return Address::from(family, raw.bytes.data());
}

// A line has src=, dst=, sport= and dport= of the packets that were seen, and then those that a
// reply would have. Without NAT, the second four mirror the first.
std::vector<Translation> translations_in(const char *path)
{
	std::ifstream table(path);
	std::vector<Translation> found;

	for (std::string line; std::getline(table, line);) {
		Strings ends;

		if (line.find(" dport=4791 ") == std::string::npos)
			continue;
		for (const std::string &word : split(line, " "))
			for (const std::string_view key : {"src=", "dst=", "sport=", "dport="})
				if (word.starts_with(key))
					ends.push_back(word.substr(key.size()));
		if (ends.size() != 8 || ends[3] != "4791" ||
		    (ends[0] == ends[5] && ends[1] == ends[4]))
			continue;
		found.push_back({parse_address(ends[0]), parse_address(ends[1]), ""});
		found.back().text =
			fmt::format("NAT turns packets from {} to {} into ones from {} to {}, and "
				    "RoCE does not "
				    "survive that",
				    found.back().source.text(), found.back().peer.text(),
				    parse_address(ends[5]).text(), parse_address(ends[4]).text());
	}
	return found;
}

// Docker's and Podman's default network is a veth on a bridge of the host, which masquerades.
const Netdev *veth_to_gateway(const Route &route, const Netdevs &netdevs)
{
	const Netdev *exit = netdevs.find(route.netdev);

	return exit && exit->kind == "veth" && route.gateway ? exit : nullptr;
}

std::string bridge_text(const Netdev &veth)
{
	return quote(veth.name) +
	       " is a veth behind a gateway, as on a container's bridge, whose NAT "
	       "lets no RoCE through to other hosts";
}

bool is_own(const Address &address, const Netdevs &netdevs)
{
	return std::any_of(netdevs.all.begin(), netdevs.all.end(), [&](const Netdev &netdev) {
		return std::count(netdev.addresses.begin(), netdev.addresses.end(), address);
	});
}

} // namespace

std::optional<Finding> diagnose_nat(const Netdevs &netdevs)
{
	for (const Translation &each : translations_in(own_table))
		if (!is_own(each.source, netdevs))
			return Finding{Finding::warning, "nat", "", each.text, container_command};
	if (!exists("/.dockerenv") && !exists("/run/.containerenv"))
		return std::nullopt;

	// Only a default route leads to this reserved address. No packet is sent.
	const auto route = route_from(parse_address("0.0.0.0"), parse_address("240.0.0.1"), 0);
	const Netdev *veth = route ? veth_to_gateway(*route, netdevs) : nullptr;

	if (!veth)
		return std::nullopt;
	return Finding{Finding::warning, "nat", "", bridge_text(*veth), container_command};
}

std::optional<Finding> blame_nat(const Address &source, const Address &peer, const Route &route,
				 const Netdevs &netdevs)
{
	const std::string silence = peer.text() + " does not answer on UDP port 4791: ";

	for (const char *table : {own_table, hosts_table})
		for (const Translation &each : translations_in(table))
			if (each.source == source && each.peer == peer)
				return Finding{Finding::fault, "nat", "", silence + each.text,
					       table == own_table ? untrack_command :
								    container_command};
	if (const Netdev *veth = veth_to_gateway(route, netdevs))
		return Finding{Finding::fault, "nat", "",
			       silence + bridge_text(*veth) +
				       "; if there is no NAT, suspect a firewall or the peer",
			       container_command};
	return std::nullopt;
}

} // namespace rovectl
