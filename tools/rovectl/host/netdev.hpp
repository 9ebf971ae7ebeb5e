// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The netdevs, addresses and routes of this network namespace.
#pragma once

#include <array>

#include "base.hpp"

namespace rovectl
{

// An IP address in the form of a RoCEv2 GID, so an IPv4 address is mapped into IPv6.
struct Address {
	std::array<uint8_t, 16> bytes{};

	static Address from(int family, const void *raw);
	bool operator==(const Address &) const = default;
	bool is_ipv4() const;
	bool is_link_local() const;
	// Whether the Internet routes it, going by IANA's lists of special addresses.
	bool is_public() const;
	int family() const;
	std::string_view raw() const;
	std::string text() const;
};

struct Subnet {
	Address address;
	unsigned length = 0; // of the prefix, within all 128 bits

	bool contains(const Address &other) const;
};

struct Netdev {
	std::string name;
	Strings alt_names;
	std::string kind; // "vlan", "bond" and so on; empty for a NIC
	int index = 0;
	int lower = 0; // ifindex of the parent of a VLAN or the like; 0 if not in this namespace
	int master = 0;
	int tunnel_exit = 0; // ifindex of the netdev that a VXLAN is bound to
	unsigned type = 0;   // ARPHRD_*
	unsigned mtu = 0;
	unsigned max_mtu = 0;
	bool is_up = false;
	bool has_carrier = false;
	bool macsec_encrypts = false;	// MACsec may also only authenticate
	std::array<uint8_t, 8> pcp{};	// a VLAN's egress map from priority to PCP
	std::vector<Address> addresses; // without tentative ones
	std::vector<Subnet> subnets;
};

// A snapshot of the netdevs and their addresses, taken when it is constructed.
struct Netdevs {
	Netdevs();
	const Netdev *find(const std::string &name) const;
	const Netdev *find(int index) const;
	// Like find(), but throws if there is no such netdev.
	const Netdev &get(const std::string &name) const;
	bool is_at_or_above(const Netdev &upper, const Netdev &lower) const;

	std::vector<Netdev> all;
};

struct Route {
	int netdev = 0;
	Address source;
	unsigned mtu = 0; // 0 if the route has no MTU of its own
	bool is_local = false;
	std::optional<Address> gateway;
};

// `netdev` is the ifindex that is the scope of a link-local address, and otherwise 0.
Route route_to(const Address &peer, int netdev);
// The route of a packet from one of this host's addresses that must leave by `netdev`, unless that
// is 0. Returns nothing if the routing tables have none.
std::optional<Route> route_from(const Address &source, const Address &peer, int netdev);

void set_pcp(const Netdev &vlan, unsigned priority, unsigned pcp);
// The kernel's number for this network namespace, which it does not reuse before the next boot.
uint64_t namespace_cookie();

} // namespace rovectl
