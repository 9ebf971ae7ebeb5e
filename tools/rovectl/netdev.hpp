// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The netdevs, addresses and routes of this network namespace.
#pragma once

#include <array>

#include "base.hpp"

namespace rovectl
{

// In the form of a GID: IPv4 is mapped into IPv6.
struct Address {
	std::array<uint8_t, 16> bytes{};

	static Address from(int family, const void *raw);
	bool operator==(const Address &) const = default;
	bool is_ipv4() const;
	bool is_link_local() const;
	int family() const;
	std::string_view raw() const;
	std::string text() const;
};

struct Netdev {
	std::string name;
	Strings other_names;
	std::string kind; // "vlan", "bond" and so on; empty for a NIC
	int index = 0;
	int lower = 0; // what a VLAN or the like is made on, if that is in this namespace
	int master = 0;
	unsigned type = 0; // ARPHRD_*
	unsigned mtu = 0;
	bool is_up = false;
	bool has_carrier = false;
	std::array<uint8_t, 8> pcp{};	// what a VLAN tags each priority with
	std::vector<Address> addresses; // without those that cannot be used yet
};

struct Netdevs {
	Netdevs();
	const Netdev *find(const std::string &name) const;
	const Netdev *find(int index) const;
	const Netdev &get(const std::string &name) const;
	bool is_at_or_above(const Netdev &upper, const Netdev &lower) const;

	std::vector<Netdev> all;
};

struct Route {
	int netdev = 0;
	Address source;
	unsigned mtu = 0; // 0 if it is the netdev's
	bool is_local = false;
};

// `netdev` is 0 unless the address has a scope.
Route route_to(const Address &peer, int netdev);
void set_pcp(const Netdev &vlan, unsigned priority, unsigned pcp);
uint64_t namespace_cookie();

} // namespace rovectl
