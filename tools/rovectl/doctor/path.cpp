// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "doctor/path.hpp"

#include <algorithm>
#include <cstring>

#include <net/if_arp.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>

#include "commands/status.hpp"
#include "doctor/cm_probe.hpp"
#include "doctor/encryption.hpp"
#include "doctor/ip_stack.hpp"
#include "doctor/link_probe.hpp"
#include "doctor/nat.hpp"

namespace rovectl
{
namespace
{

// traceroute's first port. Nothing should listen on it, so the peer answers with ICMP "port
// unreachable".
constexpr const char *probe_port = "33434";
constexpr int probe_wait_ms = 1500;
constexpr unsigned udp_header = 8, usual_mtu = 1500;
// BTH, RETH, immediate data and ICRC.
constexpr unsigned roce_headers = 36;

struct Peer {
	sockaddr_in6 socket{}; // or a sockaddr_in
	Address address;
	sockaddr_in6 source{}; // likewise, with the netdev, once a GID has been chosen
	Address source_address;
	const Netdev *exit = nullptr;
	Route route;
	// The ifindex that probes are bound to, or 0 if their route uses that netdev anyway.
	// Binding is avoided where possible, because a bound socket is not told that ARP has
	// failed.
	int bound_to = 0;

	unsigned packet_size(unsigned payload) const
	{
		return (address.is_ipv4() ? 20 : 40) + udp_header + roce_headers + payload;
	}
};

const sockaddr &generic(const sockaddr_in6 &address)
{
	return reinterpret_cast<const sockaddr &>(address);
}

Peer resolve_peer(const std::string &name, const char *port = probe_port)
{
	addrinfo hints{}, *found = nullptr;
	Peer peer;

	hints.ai_socktype = SOCK_DGRAM;
	if (const int error = getaddrinfo(name.c_str(), port, &hints, &found))
		throw Error(fmt::format("{} has no address: {}", quote(name), gai_strerror(error)),
			    "getent ahosts " + quote(name));
	std::memcpy(&peer.socket, found->ai_addr, found->ai_addrlen);
	peer.address =
		found->ai_family == AF_INET ?
			Address::from(AF_INET,
				      &reinterpret_cast<sockaddr_in *>(found->ai_addr)->sin_addr) :
			Address::from(AF_INET6, &peer.socket.sin6_addr);
	freeaddrinfo(found);
	return peer;
}

Route find_route(const Peer &peer)
{
	try {
		return route_to(peer.address, static_cast<int>(peer.socket.sin6_scope_id));
	} catch (const Error &error) {
		throw Error(error.what(),
			    "ip route add " + peer.address.text() + " via GATEWAY dev NETDEV");
	}
}

// Gives a UDP socket the addresses and the netdev that RoCE packets to the peer have. If that
// fails, errno says why.
bool connect_to(const Peer &peer, const Descriptor &udp)
{
	return !setsockopt(udp.get(), SOL_SOCKET, SO_BINDTOIFINDEX, &peer.bound_to, sizeof(int)) &&
	       !bind(udp.get(), &generic(peer.source), sizeof(peer.source)) &&
	       !connect(udp.get(), &generic(peer.socket), sizeof(peer.socket));
}

// Sends one UDP datagram of the size of a RoCE packet with this payload. Like a RoCE packet, it
// must not be fragmented and ignores any path MTU that the route has learnt. Returns 0 if the peer
// answers, or an errno.
int probe_peer(const Peer &peer, unsigned payload)
{
	const bool is_ipv6 = peer.socket.sin6_family == AF_INET6;
	const Descriptor udp(socket(peer.socket.sin6_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
	const int level = is_ipv6 ? IPPROTO_IPV6 : IPPROTO_IP, discover = IP_PMTUDISC_PROBE, on = 1;
	std::string datagram(roce_headers + payload, '\0');
	pollfd answer{udp.get(), POLLIN, 0};

	static_assert(IP_PMTUDISC_PROBE == IPV6_PMTUDISC_PROBE);
	if (setsockopt(udp.get(), level, is_ipv6 ? IPV6_MTU_DISCOVER : IP_MTU_DISCOVER, &discover,
		       sizeof(discover)) ||
	    setsockopt(udp.get(), level, is_ipv6 ? IPV6_RECVERR : IP_RECVERR, &on, sizeof(on)) ||
	    !connect_to(peer, udp) || send(udp.get(), datagram.data(), datagram.size(), 0) < 0)
		return errno;
	if (poll(&answer, 1, probe_wait_ms) <= 0)
		return ETIMEDOUT;
	if (recv(udp.get(), datagram.data(), datagram.size(), MSG_DONTWAIT) >= 0)
		return 0;
	return errno == ECONNREFUSED ? 0 : errno;
}

// The bytes that IPsec adds to a RoCE packet. A connected socket knows the MTU that IPsec leaves
// it.
unsigned ipsec_overhead(Peer peer)
{
	const bool is_ipv6 = peer.socket.sin6_family == AF_INET6;
	const Descriptor udp(socket(peer.socket.sin6_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
	const unsigned plain = peer.route.mtu ? peer.route.mtu : peer.exit->mtu;
	unsigned left = plain;
	socklen_t size = sizeof(left);

	peer.socket.sin6_port = htons(roce_port);
	if (!connect_to(peer, udp) || getsockopt(udp.get(), is_ipv6 ? IPPROTO_IPV6 : IPPROTO_IP,
						 is_ipv6 ? IPV6_MTU : IP_MTU, &left, &size))
		return 0;
	return plain - std::min(left, plain);
}

bool has_run_out_of_retries(const Device &device)
{
	const Counters counters = counters_since_cleared(device);

	return std::any_of(counters.begin(), counters.end(), [](const Counter &counter) {
		return counter.value && counter.name == "req_transport_retries_exceeded";
	});
}

// `is_suspect` means that the peer answers small RoCE packets, and yet requests have timed out.
Finding check_mtu(const Peer &peer, const Netdev &netdev, bool is_suspect)
{
	const unsigned payload = roce_mtu(netdev.mtu), size = peer.packet_size(payload);
	const std::string address = peer.address.text();
	const auto shrink = [&](unsigned mtu) {
		return fmt::format("ip link set {} mtu {}    # or raise the MTU of every hop",
				   quote(netdev.name), mtu);
	};
	const auto found = [](Finding::Level level, const std::string &cause,
			      const std::string &fix) {
		return Finding{level, "path-mtu", "", cause, fix};
	};
	constexpr unsigned room_for_ipsec = 108; // which makes the usual 4192 a round 4300

	if (const unsigned overhead = ipsec_overhead(peer);
	    overhead && size + overhead > netdev.mtu)
		return found(
			Finding::fault,
			fmt::format("IPsec adds {} bytes to rdma_cm's packets of {}, which then "
				    "exceed the MTU of {}",
				    overhead, size, quote(netdev.name)),
			fmt::format("ip link set {} mtu {}    # and on every hop",
				    quote(netdev.name), netdev_mtu_for(payload) + room_for_ipsec));

	int large = probe_peer(peer, payload), small = ETIMEDOUT;

	// One unanswered probe proves nothing: hosts limit their rate of ICMP errors, and ARP takes
	// three seconds to give up. A small probe tells a low MTU from a peer that never answers.
	for (int round = 0; round < 2 && large && large != EMSGSIZE; round++) {
		small = small ? probe_peer(peer, 0) : 0;
		large = probe_peer(peer, payload);
		if (small == EHOSTUNREACH || large == EHOSTUNREACH)
			return {Finding::fault, "route", "",
				address + " cannot be reached: it is down, on another network, or "
					  "behind a firewall",
				fmt::format("ping -c 3 {0}; ip neighbour get {0} dev {1}", address,
					    quote(netdev.name))};
	}

	if (!large)
		return found(Finding::ok,
			     fmt::format("packets of {} bytes reach {}", size, address), "");
	if (const unsigned mtu = route_to(peer.address, peer.exit->index).mtu; mtu && mtu < size)
		return found(
			Finding::fault,
			fmt::format(
				"the path to {} has an MTU of {}, and rove's packets have {} bytes",
				address, mtu, size),
			shrink(mtu));

	// A firewall has dropped the probes, or their answers.
	const Address neighbour = small ? peer.route.gateway.value_or(peer.address) : peer.address;
	const std::optional<bool> is_lost =
		small ? link_loses(size, *peer.exit, peer.source_address, neighbour) : true;
	const std::string smaller =
		shrink(size > usual_mtu ? usual_mtu : netdev_mtu_for(std::max(payload / 2, 256U)));

	if (is_lost.value_or(false))
		return found(
			Finding::fault,
			fmt::format(
				"small packets reach {}, and those of {} bytes are lost: it or a "
				"switch has a lower MTU",
				neighbour.text(), size),
			smaller);
	if (is_lost && !peer.route.gateway)
		return found(Finding::ok,
			     fmt::format("packets of {} bytes reach {}", size, address), "");
	if (is_suspect && size > usual_mtu)
		return found(
			Finding::fault,
			fmt::format("{} answers small packets, but requests have timed out: it or "
				    "a hop probably has an MTU below rove's {} bytes",
				    address, size),
			smaller);
	return found(
		Finding::warning,
		os_error(fmt::format("{} answers no probe, so it is untested whether the path's "
				     "MTU allows {} bytes{}",
				     address, size,
				     is_lost || peer.route.gateway || !geteuid() ?
					     "" :
					     ", which root can test"),
			 large)
			.what(),
		fmt::format("ping -c 3 -M do -s {} {}", roce_headers + payload, address));
}

Finding check_roce(const Peer &peer, const Netdevs &netdevs)
{
	const std::string address = peer.address.text();
	Finding found{Finding::ok, "port", "", address + " answers on UDP port 4791", ""};

	try {
		if (peer.exit->type != ARPHRD_ETHER)
			throw Error("rdma_cm cannot ask by " + quote(peer.exit->name));
		if (peer_answers_roce(generic(peer.source), generic(peer.socket)))
			return found;
		if (auto nat = blame_nat(peer.source_address, peer.address, peer.route, netdevs))
			return *nat;
		found.level = Finding::fault;
		found.cause = address +
			      " does not answer on UDP port 4791: a firewall drops it, or "
			      "it has no RoCE device with a connection manager";
		found.fix = "nft list ruleset; rovectl doctor    # here and there";
	} catch (const Error &error) {
		found.level = Finding::warning;
		found.cause =
			fmt::format("UDP port 4791 of {} is untested: {}", address, error.what());
	}
	return found;
}

Findings check_from(Peer peer, const Device &device, const Gid &gid, const Netdevs &netdevs)
{
	if (const auto fault = reverse_path_fault(device, gid, peer.address, netdevs))
		return {*fault};
	if (const auto fault = accept_local_fault(device, gid, peer.address, netdevs))
		return {*fault};

	peer.exit = &netdevs.get(gid.netdev);
	if (const auto route = route_from(gid.address, peer.address, 0);
	    !route || route->netdev != peer.exit->index)
		peer.bound_to = peer.exit->index;
	peer.route = route_from(gid.address, peer.address, peer.exit->index).value_or(Route{});
	peer.source_address = gid.address;
	peer.source = resolve_peer(gid.address.text(), "0").socket;
	if (gid.address.is_link_local())
		peer.source.sin6_scope_id = peer.socket.sin6_scope_id = peer.exit->index;

	// A container on a macvlan cannot see the device's own netdev.
	const Netdev &netdev = device.in_this_netns ? netdevs.get(device.netdev) : *peer.exit;
	Finding roce = check_roce(peer, netdevs);
	Finding mtu = check_mtu(peer, netdev,
				roce.level == Finding::ok && has_run_out_of_retries(device));

	mtu.device = roce.device = device.name;
	if (mtu.check == "route")
		return {mtu};

	Finding encryption = diagnose_encryption(gid.address, peer.address, *peer.exit, netdevs);

	encryption.device = device.name;
	return {{Finding::ok, "route", device.name,
		 fmt::format("{} is reached from {}, GID index {}", peer.address.text(),
			     gid.address.text(), gid.index),
		 ""},
		mtu,
		roce,
		encryption};
}

// The GID that the host would choose, or else any that has a route by its own netdev.
std::optional<Gid> gid_towards(const Peer &peer, const Device &device, const Netdevs &netdevs)
{
	std::optional<Gid> found;

	for (const Gid &gid : list_gids(device)) {
		if (!is_usable(gid, device, netdevs) ||
		    gid.address.family() != peer.address.family() ||
		    gid.address.is_link_local() != peer.address.is_link_local())
			continue;

		const int netdev = netdevs.get(gid.netdev).index;
		const int scope = static_cast<int>(peer.socket.sin6_scope_id);
		const auto route = route_from(gid.address, peer.address, netdev);

		if (!route || (scope && scope != netdev))
			continue;
		if (!found || gid.address == route_to(peer.address, netdev).source)
			found = gid;
	}
	return found;
}

Findings check_path(const Peer &peer, const std::vector<Device> &devices, const Netdevs &netdevs)
{
	Findings findings;
	bool is_reached = false;

	for (const Device &device : devices) {
		const auto gid = gid_towards(peer, device, netdevs);
		const std::string address = peer.address.text(), netdev = quote(device.netdev);

		is_reached |= gid.has_value();
		if (!gid)
			findings.push_back(
				{Finding::warning, "route", device.name,
				 fmt::format("no route to {} leaves by {}", address, netdev),
				 fmt::format("ip route append {} via GATEWAY dev {}", address,
					     netdev)});
		else
			for (const Finding &finding : check_from(peer, device, *gid, netdevs))
				findings.push_back(finding);
	}
	if (is_reached)
		return findings;

	const Netdev *exit = netdevs.find(find_route(peer).netdev);
	const std::string address = peer.address.text();
	const std::string name = quote(exit ? exit->name : "NETDEV");

	throw Error(fmt::format("the route to {} leaves by {}, where rove has no GID for it",
				address, name),
		    "rovectl up " + name);
}

} // namespace

Findings diagnose_path(const std::string &peer, const std::vector<Device> &devices,
		       const Netdevs &netdevs)
{
	try {
		return check_path(resolve_peer(peer), devices, netdevs);
	} catch (const Error &error) {
		return {{Finding::fault, "route", "", error.what(), error.fix}};
	}
}

} // namespace rovectl
