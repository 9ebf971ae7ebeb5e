// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "wire.hpp"

#include <cstring>

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <netpacket/packet.h>
#include <unistd.h>
#include <zlib.h>

namespace
{

constexpr uint16_t port = 4791;
constexpr uint16_t v1_ethertype = 0x8915;
constexpr size_t grh_size = 40;
constexpr size_t longest_train = 64;

sockaddr_in6 socket_address(const ibv_gid &gid)
{
	sockaddr_in6 address{};

	address.sin6_family = AF_INET6;
	address.sin6_port = htons(port);
	std::memcpy(&address.sin6_addr, gid.raw, sizeof(gid.raw));
	return address;
}

// Of the netdev that has this IPv4 address.
int ifindex_of(const ibv_gid &gid)
{
	ifaddrs *all = nullptr;
	unsigned ifindex = 0;

	verbs::check(getifaddrs(&all) ? errno : 0, "getifaddrs");
	for (const ifaddrs *each = all; each; each = each->ifa_next)
		if (each->ifa_addr && each->ifa_addr->sa_family == AF_INET &&
		    !std::memcmp(&reinterpret_cast<sockaddr_in *>(each->ifa_addr)->sin_addr,
				 &gid.raw[12], 4))
			ifindex = if_nametoindex(each->ifa_name);
	freeifaddrs(all);
	return static_cast<int>(ifindex);
}

void set_option(int fd, int level, int name, int value)
{
	verbs::check(setsockopt(fd, level, name, &value, sizeof(value)) ? errno : 0, "setsockopt");
}

size_t header_size(uint8_t opcode)
{
	// By operation, up to FETCH ADD.
	constexpr std::array<uint8_t, 21> extensions{0,	 0,  0, 4, 0, 4, 16, 0,	 0,  4, 16,
						     20, 16, 4, 0, 4, 4, 4,  12, 28, 28};
	const uint8_t operation = opcode & operation_mask;
	const uint8_t service = opcode & ~operation_mask;
	const bool is_response = operation >= read_first && operation <= atomic_acknowledge;

	if (opcode == cnp)
		return bth_size;
	return bth_size + extensions.at(operation) + (service == service_ud ? 8 : 0) +
	       (service == service_xrc && !is_response ? 4 : 0);
}

} // namespace

void append(Packet &packet, uint64_t value, size_t bytes)
{
	while (bytes--)
		packet.push_back(value >> 8 * bytes);
}

uint64_t field(const Packet &packet, size_t offset, size_t bytes)
{
	uint64_t value = 0;

	while (bytes--)
		value = value << 8 | packet.at(offset++);
	return value;
}

std::span<const uint8_t> padding_of(const Packet &packet)
{
	return std::span{packet}.first(packet.size() - icrc_size).last(packet[1] >> 4 & 3);
}

std::span<const uint8_t> payload_of(const Packet &packet)
{
	const size_t start = header_size(packet[0]);

	require(start + padding_of(packet).size() + icrc_size <= packet.size(),
		"rove sent a packet that is too short");
	return {&packet[start], padding_of(packet).data()};
}

Wire::Wire(const ibv_gid &own, const ibv_gid &peer, bool is_v1)
    : own_{own}, peer_{peer}, is_ipv4_{own.raw[0] == 0}, is_v1_{is_v1},
      fd_{socket(is_v1 ? AF_PACKET : AF_INET6, SOCK_DGRAM, is_v1 ? htons(v1_ethertype) : 0)}
{
	const sockaddr_in6 address = socket_address(own);

	set_option(fd_, SOL_SOCKET, SO_RCVBUFFORCE, 1 << 22);
	if (is_v1) {
		const sockaddr_ll link{
			AF_PACKET, htons(v1_ethertype), ifindex_ = ifindex_of(own), 0, 0, 0, {}};

		verbs::check(bind(fd_, reinterpret_cast<const sockaddr *>(&link), sizeof(link)) ?
				     errno :
				     0,
			     "bind");
		return;
	}
	// With DF and no connect(), the IP IDs of each train count up from 0.
	set_option(fd_, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO);
	set_option(fd_, SOL_UDP, UDP_NO_CHECK6_RX, 1);
	if (bind(fd_, reinterpret_cast<const sockaddr *>(&address), sizeof(address)))
		verbs::check(errno, "bind");
}

Wire::~Wire()
{
	close(fd_);
}

void Wire::seal(Packet &packet, uint16_t ip_id) const
{
	const size_t udp_size = sizeof(udphdr) + packet.size();
	const size_t skipped = is_ipv4_ ? 12 : 0;
	Packet masked(8, 0xff);

	if (packet.size() < bth_size + icrc_size)
		return;
	if (is_ipv4_) {
		append(masked, 0x45ff0000 + 20 + udp_size, 4);
		append(masked, ip_id, 2);
		append(masked, 0x4000ff11ffff, 6);
	} else {
		append(masked, 0x6fffffff000011ff | udp_size << 16, 8);
	}
	masked.insert(masked.end(), own_.raw + skipped, std::end(own_.raw));
	masked.insert(masked.end(), peer_.raw + skipped, std::end(peer_.raw));
	append(masked, port << 16 | port, 4);
	append(masked, udp_size << 16 | 0xffff, 4);
	masked.insert(masked.end(), packet.begin(), packet.end() - icrc_size);
	masked[masked.size() + icrc_size - packet.size() + 4] = 0xff;

	const uint32_t icrc = htole32(crc32(0, masked.data(), masked.size()));

	std::memcpy(&packet[packet.size() - icrc_size], &icrc, icrc_size);
}

void Wire::send_train(std::span<Packet> train)
{
	const sockaddr_in6 to = socket_address(peer_);
	std::vector<uint8_t> bytes;
	uint16_t ip_id = 0;

	for (Packet &packet : train) {
		seal(packet, ip_id++);
		bytes.insert(bytes.end(), packet.begin(), packet.end());
	}
	set_option(fd_, SOL_UDP, UDP_SEGMENT,
		   train.size() > 1 ? static_cast<int>(train[0].size()) : 0);
	if (sendto(fd_, bytes.data(), bytes.size(), 0, reinterpret_cast<const sockaddr *>(&to),
		   sizeof(to)) < 0)
		verbs::check(errno, "sendto");
}

Packet Wire::grh(size_t length) const
{
	Packet header;

	append(header, 0x6fffffff00001bff | length << 16, 8);
	header.insert(header.end(), std::begin(own_.raw), std::end(own_.raw));
	header.insert(header.end(), std::begin(peer_.raw), std::end(peer_.raw));
	return header;
}

// Its variant fields are all ones, as the ICRC has them. Now and then a damaged copy goes first.
void Wire::send_v1(Packet &packet)
{
	const sockaddr_ll everyone{AF_PACKET, htons(v1_ethertype),	     ifindex_, 0, 0,
				   6,	      {255, 255, 255, 255, 255, 255}};
	const auto put = [&](const Packet &bytes, size_t size) {
		sendto(fd_, bytes.data(), size, 0, reinterpret_cast<const sockaddr *>(&everyone),
		       sizeof(everyone));
	};
	Packet frame = grh(packet.size());

	frame.insert(frame.end(), packet.begin(), packet.end());
	if (packet.size() >= bth_size + icrc_size) {
		constexpr uint32_t after_eight_ones = 0x2144df1c;
		const size_t end = frame.size() - icrc_size;

		frame[grh_size + 4] = 0xff;

		const uint32_t icrc = htole32(crc32(after_eight_ones, frame.data(), end));

		std::memcpy(&frame[end], &icrc, icrc_size);
	}
	if (++sent_ % 16 == 0) {
		Packet damaged = frame;

		damaged[sent_ / 16 % grh_size] ^= 1 << sent_ / 640 % 8;
		put(damaged, sent_ % 48 ? damaged.size() : sent_ / 48 % damaged.size());
	}
	put(frame, frame.size());
}

void Wire::send(std::span<Packet> packets, bool congested)
{
	if (is_v1_) {
		for (Packet &packet : packets)
			send_v1(packet);
		return;
	}
	set_option(fd_, SOL_IP, IP_TOS, congested ? 3 : 2);
	set_option(fd_, SOL_IPV6, IPV6_TCLASS, congested ? 3 : 2);

	while (!packets.empty()) {
		const size_t limit = std::min(packets.size(), longest_train);
		size_t count = 1;

		// Only the last may be shorter.
		while (count < limit && packets[count - 1].size() == packets[0].size() &&
		       packets[count].size() <= packets[0].size())
			count++;
		send_train(packets.first(count));
		packets = packets.subspan(count);
	}
}

std::optional<Packet> Wire::receive() const
{
	std::array<uint8_t, 2048> bytes;
	const ssize_t size = recv(fd_, bytes.data(), bytes.size(), MSG_DONTWAIT);

	if (size < 0)
		return {};

	const ssize_t start = is_v1_ ? grh_size : 0;

	require(size >= start + ssize_t{bth_size + icrc_size},
		"rove sent a packet that is too short");
	return Packet(bytes.begin() + start, bytes.begin() + size);
}
