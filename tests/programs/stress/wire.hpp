// SPDX-License-Identifier: GPL-2.0-only OR MIT
// RoCE packets on a plain UDP socket or, for RoCEv1, a packet socket. This shares no code with
// rove.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "stress.hpp"

using Packet = std::vector<uint8_t>; // from the BTH to the ICRC

constexpr size_t bth_size = 12;
constexpr size_t icrc_size = 4;

enum Opcode : uint8_t {
	send_first = 0x00,
	write_first = 0x06,
	read_request = 0x0c,
	read_first = 0x0d,
	read_middle = 0x0e,
	read_last = 0x0f,
	read_only = 0x10,
	acknowledge = 0x11,
	atomic_acknowledge = 0x12,
	compare_swap = 0x13,
	fetch_add = 0x14,
	send_only_invalidate = 0x17,
	flush = 0x1c,
	atomic_write = 0x1d,
	operation_mask = 0x1f,

	service_uc = 0x20,
	service_ud = 0x60,
	service_xrc = 0xa0,
	cnp = 0x81,
};

// Added to send_first or write_first.
enum Place : uint8_t { first, middle, last, last_immediate, only, only_immediate };

void append(Packet &packet, uint64_t value, size_t bytes);
uint64_t field(const Packet &packet, size_t offset, size_t bytes);
// Only for the opcodes that rove is asked to send.
std::span<const uint8_t> payload_of(const Packet &packet);
std::span<const uint8_t> padding_of(const Packet &packet);

class Wire
{
public:
	Wire(const ibv_gid &own, const ibv_gid &peer, bool is_v1);
	Wire(const Wire &) = delete;
	~Wire();

	// Gives each packet its ICRC, and sends those of equal size as one train.
	void send(std::span<Packet> packets, bool congested);
	[[nodiscard]] std::optional<Packet> receive() const;

private:
	void seal(Packet &packet, uint16_t ip_id) const;
	void send_train(std::span<Packet> train);
	void send_v1(Packet &packet);
	[[nodiscard]] Packet grh(size_t length) const;

	ibv_gid own_;
	ibv_gid peer_;
	bool is_ipv4_;
	bool is_v1_;
	int fd_;
	int ifindex_ = 0;
	uint32_t sent_ = 0;
};
