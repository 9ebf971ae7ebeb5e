// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "script.hpp"

#include <algorithm>

namespace
{

// Most bad ranges end the connection, and little of interest happens after that.
constexpr uint32_t odds_of_a_bad_range = 48;
constexpr uint32_t qp1_qkey = 0x80010000;

void append_range(Packet &packet, const ibv_sge &range, bool with_length = true)
{
	append(packet, range.addr, 8);
	append(packet, range.lkey, 4);
	if (with_length)
		append(packet, range.length, 4);
}

// The payload is no MAD that anything in the kernel has registered for.
void end(Packet &packet, size_t payload = 0)
{
	const size_t pad = -payload % 4;

	packet[1] |= pad << 4;
	packet.resize(packet.size() + payload + pad + icrc_size, 0x01);
	if (payload > 3)
		packet[packet.size() - icrc_size - pad - payload + 3] = 0x81;
}

uint32_t packets_in(uint32_t length)
{
	return std::max(1U, (length + script_mtu - 1) / script_mtu);
}

} // namespace

Packet &Script::begin(uint8_t operation, uint32_t number)
{
	Packet &packet = packets.emplace_back();

	append(packet, service | operation, 1);
	append(packet, random.one_in(8) ? 0x80ffff : 0xffff, 3);
	append(packet, qpn, 4);
	append(packet, (random.one_in(8) ? 0x80000000 : 0) | (number & 0xffffff), 4);
	if (service == service_ud) {
		append(packet, qpn == 1 ? qp1_qkey : qkey, 4);
		append(packet, random.below(4), 4);
	}
	if (service == service_xrc && (operation < read_first || operation > atomic_acknowledge))
		append(packet, srqn, 4);
	return packet;
}

void Script::add_message(uint8_t base, bool immediate, uint32_t length)
{
	const auto region = random.among({Arena::writable, Arena::paged_writable, Arena::window});
	const uint32_t count = packets_in(length);

	for (uint32_t i = 0; i < count; i++) {
		const bool is_last = i + 1 == count;
		const uint8_t place = is_last ? (i ? last : only) + immediate : i ? middle : first;
		Packet &packet = begin(base + place, psn++);

		if (base == write_first && !i)
			append_range(packet,
				     arena.pick(random, region, length, odds_of_a_bad_range));
		if (is_last && immediate)
			append(packet, random.any(), 4);
		end(packet, is_last ? length - i * script_mtu : script_mtu);
	}
}

// The requests that need more than an ACK, and SEND with invalidate.
void Script::add_fetch(uint8_t operation, uint32_t length)
{
	const auto pick = [&](Arena::Region region, uint32_t bytes) {
		ibv_sge range = arena.pick(random, region, bytes, odds_of_a_bad_range);

		if (operation != read_request && !random.one_in(odds_of_a_bad_range))
			range.addr &= ~uint64_t{7};
		return range;
	};
	Packet &packet = begin(operation, psn);

	psn += operation == read_request ? packets_in(length) : 1;
	if (operation == read_request) {
		append_range(packet,
			     pick(random.among({Arena::readable, Arena::paged_readable}), length));
	} else if (operation == flush) {
		append(packet, random.among({0x01, 0x11}), 4);
		append_range(packet, pick(Arena::writable, length));
	} else if (operation == atomic_write) {
		append_range(packet, pick(Arena::writable, 8));
	} else if (operation == send_only_invalidate) {
		append(packet, pick(Arena::window, 0).lkey, 4);
	} else {
		append_range(packet, pick(Arena::atomic, 8), false);
		append(packet, random.any(), 8);
		append(packet, 0, 8);
	}
	end(packet, operation == atomic_write ? 8 : 0);
}

void Script::add_requests()
{
	const bool is_reliable = service != service_uc && service != service_ud;
	const uint32_t short_length = random.among({0U, 1U, 3U, 8U, 33U, 255U, 256U});
	const bool immediate = random.one_in(4);

	if (is_reliable && random.one_in(4)) {
		const uint8_t operation = random.among(
			{read_request, read_request, compare_swap, fetch_add, flush, atomic_write});

		for (uint32_t count = 1 + random.below(4); count; count--)
			add_fetch(operation, random.among({short_length, random.below(1000)}));
	} else if (is_reliable && random.one_in(64)) {
		add_fetch(send_only_invalidate, 0);
	} else if (service != service_ud && random.one_in(3)) {
		add_message(random.among({send_first, write_first}), immediate,
			    random.below(16000));
	} else {
		const bool sends = service == service_ud || random.one_in(4);

		for (uint32_t count = sends || immediate ? queue_depth : 64; count; count--)
			add_message(sends ? send_first : write_first, immediate, short_length);
	}
}

void Script::add_read_response(uint32_t number, uint32_t length)
{
	const uint32_t count = packets_in(length);

	for (uint32_t i = 0; i < count; i++) {
		const bool is_last = i + 1 == count;
		const uint8_t operation = i ? (is_last ? read_last : read_middle) :
					      (is_last ? read_only : read_first);
		Packet &packet = begin(operation, number + i);

		if (operation != read_middle)
			append(packet, 0x1f000000, 4);
		end(packet, is_last ? length - i * script_mtu : script_mtu);
	}
}

void Script::add_answer(const Packet &request)
{
	const uint8_t operation = request[0] & operation_mask;
	const uint32_t number = field(request, 9, 3);
	const bool is_atomic = operation == compare_swap || operation == fetch_add;

	if (operation == read_request) {
		add_read_response(number, field(request, request.size() - icrc_size - 4, 4));
	} else if (is_atomic || request[8] & 0x80) {
		Packet &packet = begin(is_atomic ? atomic_acknowledge : acknowledge, number);
		const uint32_t refusal =
			random.among({0x21U, 0x60U, 0x60U, 0x60 + random.below(6)});

		append(packet, random.one_in(8) ? refusal : random.below(32), 1);
		append(packet, random.any(), 3);
		append(packet, random.any(), is_atomic ? 8 : 0);
		end(packet);
	}
}

void Script::add_cnp()
{
	Packet &packet = packets.emplace_back();

	append(packet, 0x8100ffff40000000 | qpn, 8);
	append(packet, 0, 4);
	end(packet, 16);
}

void Script::damage_packet(Packet &packet)
{
	const size_t at = random.below(std::min<size_t>(packet.size(), 48));

	switch (random.below(4)) {
	case 0:
		packet[0] = random.one_in(4) ? random.any() : service | random.below(32);
		break;
	case 1:
		packet[at] ^= 1 << random.below(8);
		break;
	case 2:
		packet[at] = random.among({0x00, 0x7f, 0x80, 0xff});
		break;
	default:
		packet.resize(1 + random.among({random.below(48), 4 * random.below(90) + 3}), 0x01);
	}
}

void Script::damage()
{
	if (packets.empty())
		return;

	const auto some = [this] { return packets.begin() + random.below(packets.size()); };

	switch (random.below(12)) {
	case 0: // A train of tiny segments.
		for (const size_t size = 1 + random.below(48); Packet & packet : packets)
			packet.resize(size);
		break;
	case 1:
		packets.erase(some());
		break;
	case 2:
		std::iter_swap(some(), some());
		break;
	case 3:
		std::rotate(packets.begin(), some(), packets.end());
		break;
	case 4:
		packets.push_back(*some());
		break;
	case 5:
		packets.push_back(*some());
		damage_packet(packets.back());
		break;
	case 6:
		for (Packet &packet : packets)
			damage_packet(packet);
		break;
	case 7:
	case 8:
		damage_packet(*some());
		break;
	default:
		break;
	}
}
