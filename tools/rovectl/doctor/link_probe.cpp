// SPDX-License-Identifier: GPL-2.0-only OR MIT
// No RoCE packet that a peer answers by itself is large, as a management datagram has 256 bytes.
// But any host that can be reached at all answers ARP or neighbour discovery, and both may be
// padded.
#include "doctor/link_probe.hpp"

#include <cstring>
#include <functional>

#include <netinet/icmp6.h>
#include <netinet/if_ether.h>
#include <netinet/ip6.h>
#include <netpacket/packet.h>
#include <poll.h>

namespace rovectl
{
namespace
{

constexpr int attempts = 2, wait_ms = 1000, most_strangers = 100;

template <typename T> std::string padded(const T &header, size_t size)
{
	std::string bytes(std::max(sizeof(header), size), '\0');

	std::memcpy(bytes.data(), &header, sizeof(header));
	return bytes;
}

// Sends the request until a message of type T comes that `is_answer` accepts.
template <typename T, typename Destination>
bool ask(const Descriptor &socket, const std::string &request, const Destination &to,
	 const std::function<bool(const T &)> &is_answer)
{
	for (int attempt = 0; attempt < attempts; attempt++) {
		pollfd input{socket.get(), POLLIN, 0};
		T message{};

		if (sendto(socket.get(), request.data(), request.size(), 0,
			   reinterpret_cast<const sockaddr *>(&to), sizeof(to)) < 0)
			return false;
		for (int seen = 0; seen < most_strangers && poll(&input, 1, wait_ms) > 0; seen++)
			if (recv(socket.get(), &message, sizeof(message), 0) == sizeof(message) &&
			    is_answer(message))
				return true;
	}
	return false;
}

std::optional<bool> loses_arp(unsigned size, const Netdev &netdev, const Address &source,
			      const Address &neighbour)
{
	const Descriptor arp(socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
	sockaddr_ll link{AF_PACKET, htons(ETH_P_ARP), netdev.index, 0, 0, 0, {}};
	ether_arp request{{htons(ARPHRD_ETHER), htons(ETH_P_IP), ETH_ALEN, 4, htons(ARPOP_REQUEST)},
			  {},
			  {},
			  {},
			  {}};
	socklen_t length = sizeof(link);
	// The large request then goes to the neighbour alone.
	const auto is_answer = [&](const ether_arp &reply) {
		if (reply.arp_op != htons(ARPOP_REPLY) ||
		    Address::from(AF_INET, reply.arp_spa) != neighbour)
			return false;
		std::memcpy(link.sll_addr, reply.arp_sha, ETH_ALEN);
		return true;
	};

	if (bind(arp.get(), reinterpret_cast<sockaddr *>(&link), length) ||
	    getsockname(arp.get(), reinterpret_cast<sockaddr *>(&link), &length))
		return std::nullopt;
	std::memcpy(request.arp_sha, link.sll_addr, ETH_ALEN);
	std::memcpy(request.arp_spa, source.raw().data(), sizeof(request.arp_spa));
	std::memcpy(request.arp_tpa, neighbour.raw().data(), sizeof(request.arp_tpa));
	std::memset(link.sll_addr, 0xff, ETH_ALEN);
	if (!ask<ether_arp>(arp, padded(request, 0), link, is_answer))
		return std::nullopt;
	return !ask<ether_arp>(arp, padded(request, size), link, is_answer);
}

// The padding is options of a type that RFC 4727 keeps for experiments, which a host skips.
std::string padded_solicitation(const Address &neighbour, size_t size)
{
	constexpr size_t unit = 8;
	constexpr uint8_t experiment = 253;
	nd_neighbor_solicit header{{ND_NEIGHBOR_SOLICIT, 0, 0, {}}, {}};

	std::memcpy(&header.nd_ns_target, neighbour.bytes.data(), sizeof(in6_addr));

	std::string bytes = padded(header, size / unit * unit);

	for (size_t at = sizeof(header); at < bytes.size(); at += unit) {
		bytes[at] = static_cast<char>(experiment);
		bytes[at + 1] = 1;
	}
	return bytes;
}

std::optional<bool> loses_solicitation(unsigned size, const Netdev &netdev,
				       const Address &neighbour)
{
	const Descriptor icmp(socket(AF_INET6, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_ICMPV6));
	const int hops = 255, discover = IPV6_PMTUDISC_PROBE;
	sockaddr_in6 to{AF_INET6, 0, 0, {}, static_cast<uint32_t>(netdev.index)};
	const auto answers = [&](size_t length) {
		return ask<nd_neighbor_advert>(
			icmp, padded_solicitation(neighbour, length), to,
			[&](const nd_neighbor_advert &reply) {
				return reply.nd_na_type == ND_NEIGHBOR_ADVERT &&
				       Address::from(AF_INET6, &reply.nd_na_target) == neighbour;
			});
	};

	std::memcpy(&to.sin6_addr, neighbour.bytes.data(), sizeof(in6_addr));
	if (setsockopt(icmp.get(), IPPROTO_IPV6, IPV6_UNICAST_HOPS, &hops, sizeof(hops)) ||
	    setsockopt(icmp.get(), IPPROTO_IPV6, IPV6_MTU_DISCOVER, &discover, sizeof(discover)) ||
	    setsockopt(icmp.get(), SOL_SOCKET, SO_BINDTOIFINDEX, &netdev.index, sizeof(int)) ||
	    !answers(0))
		return std::nullopt;
	return !answers(size - sizeof(ip6_hdr));
}

} // namespace

std::optional<bool> link_loses(unsigned size, const Netdev &netdev, const Address &source,
			       const Address &neighbour)
{
	if (netdev.type != ARPHRD_ETHER)
		return std::nullopt;
	return neighbour.is_ipv4() ? loses_arp(size, netdev, source, neighbour) :
				     loses_solicitation(size, netdev, neighbour);
}

} // namespace rovectl
