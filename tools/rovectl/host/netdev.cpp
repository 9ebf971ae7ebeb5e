// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "host/netdev.hpp"

#include <algorithm>

#include <arpa/inet.h>
#include <linux/if.h>
#include <linux/rtnetlink.h>

#include "host/netlink.hpp"

namespace rovectl
{
namespace
{

constexpr size_t ipv4_offset = 12;

void parse_egress_map(Netdev &vlan, const Attribute &map)
{
	for (const Attribute &entry : map.children())
		if (const auto pair = entry.as<ifla_vlan_qos_mapping>();
		    pair.from < vlan.pcp.size())
			vlan.pcp[pair.from] = pair.to;
}

Netdev parse_link(const Attribute &message)
{
	const auto header = message.as<ifinfomsg>();
	const Attribute link = message.after(sizeof(header));
	const Attribute details = link[IFLA_LINKINFO][IFLA_INFO_DATA];
	Netdev netdev;

	netdev.name = link[IFLA_IFNAME].text();
	for (const Attribute &property : link[IFLA_PROP_LIST].children())
		if (property.type == IFLA_ALT_IFNAME)
			netdev.alt_names.push_back(property.text());
	netdev.kind = link[IFLA_LINKINFO][IFLA_INFO_KIND].text();
	netdev.index = header.ifi_index;
	// IFLA_LINK is the lower netdev, except for a veth, where it is the peer.
	if (!link[IFLA_LINK_NETNSID] && netdev.kind != "veth")
		netdev.lower = link[IFLA_LINK].as<int>();
	if (netdev.kind == "vlan")
		parse_egress_map(netdev, details[IFLA_VLAN_EGRESS_QOS]);
	if (netdev.kind == "vxlan" && !link[IFLA_LINK_NETNSID])
		netdev.tunnel_exit = details[IFLA_VXLAN_LINK].as<int>();
	if (netdev.kind == "macsec")
		netdev.macsec_encrypts = details[IFLA_MACSEC_ENCRYPT].as<uint8_t>() &&
					 details[IFLA_MACSEC_PROTECT].as<uint8_t>();
	netdev.master = link[IFLA_MASTER].as<int>();
	netdev.type = header.ifi_type;
	netdev.mtu = link[IFLA_MTU].as<uint32_t>();
	netdev.max_mtu = link[IFLA_MAX_MTU].as<uint32_t>();
	netdev.is_up = header.ifi_flags & IFF_UP;
	netdev.has_carrier = header.ifi_flags & IFF_LOWER_UP;
	return netdev;
}

Address parse_address(int family, const Attribute &attribute)
{
	return Address::from(family, attribute.as<Address>().bytes.data());
}

void add_address(std::vector<Netdev> &netdevs, const Attribute &message)
{
	const auto header = message.as<ifaddrmsg>();
	const Attribute entry = message.after(sizeof(header));

	if ((header.ifa_family != AF_INET && header.ifa_family != AF_INET6) ||
	    (header.ifa_flags & IFA_F_TENTATIVE))
		return;

	const Address address =
		parse_address(header.ifa_family, entry[entry[IFA_LOCAL] ? IFA_LOCAL : IFA_ADDRESS]);
	const unsigned length = header.ifa_prefixlen + (address.is_ipv4() ? 8 * ipv4_offset : 0);

	for (Netdev &netdev : netdevs) {
		if (netdev.index != static_cast<int>(header.ifa_index))
			continue;
		netdev.addresses.push_back(address);
		netdev.subnets.push_back({address, length});
	}
}

Route look_up_route(const Address &peer, int netdev, const Address *source, unsigned flags)
{
	Request request(NETLINK_ROUTE, RTM_GETROUTE);
	auto &header = request.header<rtmsg>();

	header.rtm_family = peer.family();
	header.rtm_dst_len = 8 * peer.raw().size();
	header.rtm_src_len = source ? header.rtm_dst_len : 0;
	header.rtm_flags = flags;
	request.put_bytes(RTA_DST, peer.raw().data(), peer.raw().size());
	if (source)
		request.put_bytes(RTA_SRC, source->raw().data(), source->raw().size());
	if (netdev)
		request.put(RTA_OIF, netdev);

	const Attribute reply = request.send_for_reply("there is no route to " + peer.text());
	const Attribute route = reply.after(sizeof(rtmsg));

	return {route[RTA_OIF].as<int>(), parse_address(peer.family(), route[RTA_PREFSRC]),
		route[RTA_METRICS][RTAX_MTU].as<uint32_t>(),
		reply.as<rtmsg>().rtm_type == RTN_LOCAL,
		route[RTA_GATEWAY] ?
			std::optional(parse_address(peer.family(), route[RTA_GATEWAY])) :
			std::nullopt};
}

} // namespace

Address Address::from(int family, const void *raw)
{
	const size_t offset = family == AF_INET ? ipv4_offset : 0;
	Address address{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}};

	std::memcpy(&address.bytes[offset], raw, address.bytes.size() - offset);
	return address;
}

bool Address::is_ipv4() const
{
	return *this == from(AF_INET, &bytes[ipv4_offset]);
}

bool Address::is_link_local() const
{
	return bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80;
}

bool Address::is_public() const
{
	const auto is_in = [this](const std::pair<const char *, unsigned> &network) {
		std::array<uint8_t, 16> prefix{};

		inet_pton(family(), network.first, prefix.data());
		return Subnet{from(family(), prefix.data()), network.second + (is_ipv4() ? 96 : 0)}
			.contains(*this);
	};
	const std::initializer_list<std::pair<const char *, unsigned>> special_ipv4{
		{"10.0.0.0", 8},    {"100.64.0.0", 10},	  {"127.0.0.0", 8},    {"169.254.0.0", 16},
		{"172.16.0.0", 12}, {"192.0.0.0", 24},	  {"192.0.2.0", 24},   {"192.168.0.0", 16},
		{"198.18.0.0", 15}, {"198.51.100.0", 24}, {"203.0.113.0", 24}, {"224.0.0.0", 3},
	};

	if (is_ipv4())
		return std::none_of(special_ipv4.begin(), special_ipv4.end(), is_in);
	return is_in({"2000::", 3}) && !is_in({"2001:db8::", 32}) && !is_in({"3fff::", 20});
}

int Address::family() const
{
	return is_ipv4() ? AF_INET : AF_INET6;
}

std::string_view Address::raw() const
{
	const std::string_view all(reinterpret_cast<const char *>(bytes.data()), bytes.size());

	return all.substr(is_ipv4() ? ipv4_offset : 0);
}

std::string Address::text() const
{
	std::array<char, INET6_ADDRSTRLEN> text{};

	inet_ntop(family(), raw().data(), text.data(), text.size());
	return text.data();
}

bool Subnet::contains(const Address &other) const
{
	for (unsigned bit = 0; bit < length; bit++)
		if ((address.bytes.at(bit / 8) ^ other.bytes.at(bit / 8)) & 0x80 >> bit % 8)
			return false;
	return true;
}

Netdevs::Netdevs()
{
	Request links(NETLINK_ROUTE, RTM_GETLINK, NLM_F_DUMP);
	Request addresses(NETLINK_ROUTE, RTM_GETADDR, NLM_F_DUMP);

	links.header<ifinfomsg>();
	links.put<uint32_t>(IFLA_EXT_MASK, RTEXT_FILTER_SKIP_STATS);
	for (const Attribute &message : links.send("cannot list the netdevs"))
		all.push_back(parse_link(message));
	addresses.header<ifaddrmsg>();
	for (const Attribute &message : addresses.send("cannot list the addresses"))
		add_address(all, message);
}

const Netdev *Netdevs::find(const std::string &name) const
{
	for (const Netdev &netdev : all)
		if (netdev.name == name ||
		    std::count(netdev.alt_names.begin(), netdev.alt_names.end(), name))
			return &netdev;
	return nullptr;
}

const Netdev *Netdevs::find(int index) const
{
	for (const Netdev &netdev : all)
		if (netdev.index == index)
			return &netdev;
	return nullptr;
}

const Netdev &Netdevs::get(const std::string &name) const
{
	if (const Netdev *netdev = find(name))
		return *netdev;
	throw Error("this network namespace has no netdev " + quote(name), "ip -brief link");
}

bool Netdevs::is_at_or_above(const Netdev &upper, const Netdev &lower) const
{
	std::vector<int> stack{lower.index};
	const auto has = [&](int index) { return std::count(stack.begin(), stack.end(), index); };

	for (size_t i = 0; i < stack.size(); i++) {
		const Netdev *below = find(stack[i]);

		for (const Netdev &netdev : all)
			if (below && !has(netdev.index) &&
			    (netdev.lower == below->index || netdev.index == below->master))
				stack.push_back(netdev.index);
	}
	return has(upper.index);
}

Route route_to(const Address &peer, int netdev)
{
	return look_up_route(peer, netdev, nullptr, 0);
}

std::optional<Route> route_from(const Address &source, const Address &peer, int netdev)
{
	try {
		// Given a netdev, IPv4 takes any address to be on its link unless asked for a
		// match.
		look_up_route(peer, netdev, &source, RTM_F_FIB_MATCH);

		const Route route = look_up_route(peer, netdev, &source, 0);

		// Given a source, IPv6 takes the netdev for a mere preference.
		return netdev && route.netdev != netdev && !peer.is_ipv4() ?
			       route_to(peer, netdev) :
			       route;
	} catch (const Error &) {
		return std::nullopt;
	}
}

void set_pcp(const Netdev &vlan, unsigned priority, unsigned pcp)
{
	Request request(NETLINK_ROUTE, RTM_NEWLINK);

	request.header<ifinfomsg>().ifi_index = vlan.index;
	request.nest(IFLA_LINKINFO)
		.put(IFLA_INFO_KIND, vlan.kind)
		.nest(IFLA_INFO_DATA)
		.nest(IFLA_VLAN_EGRESS_QOS)
		.put(IFLA_VLAN_QOS_MAPPING, ifla_vlan_qos_mapping{priority, pcp})
		.send("the kernel refuses that");
}

uint64_t namespace_cookie()
{
	const Descriptor any(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
	uint64_t cookie = 0;
	socklen_t size = sizeof(cookie);

	if (getsockopt(any.get(), SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &size))
		throw os_error("cannot tell which network namespace this is");
	return cookie;
}

} // namespace rovectl
