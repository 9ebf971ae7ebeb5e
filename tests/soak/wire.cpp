// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "wire.hpp"

#include <cstring>

#include <netinet/in.h>
#include <netinet/udp.h>
#include <unistd.h>
#include <zlib.h>

namespace
{

constexpr uint16_t port = 4791;
constexpr size_t longest_train = 64;

sockaddr_in6 socket_address(const ibv_gid &gid)
{
	sockaddr_in6 address{};

	address.sin6_family = AF_INET6;
	address.sin6_port = htons(port);
	std::memcpy(&address.sin6_addr, gid.raw, sizeof(gid.raw));
	return address;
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

Wire::Wire(const ibv_gid &own, const ibv_gid &peer)
    : own_{own}, peer_{peer}, is_ipv4_{own.raw[0] == 0}, fd_{socket(AF_INET6, SOCK_DGRAM, 0)}
{
	const sockaddr_in6 address = socket_address(own);

	// With DF and no connect(), the IP IDs of each train count up from 0.
	set_option(fd_, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO);
	set_option(fd_, SOL_UDP, UDP_NO_CHECK6_RX, 1);
	set_option(fd_, SOL_SOCKET, SO_RCVBUFFORCE, 1 << 22);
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

void Wire::send(std::span<Packet> packets, bool congested)
{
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
	require(size >= ssize_t{bth_size + icrc_size}, "rove sent a packet that is too short");
	return Packet(bytes.begin(), bytes.begin() + size);
}
