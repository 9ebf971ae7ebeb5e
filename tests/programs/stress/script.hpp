// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A burst of packets for one QP: first as a correct peer would send them, and then damaged.
#pragma once

#include "arena.hpp"
#include "wire.hpp"

constexpr uint32_t script_mtu = 256;

struct Script {
	// Some requests of one kind, so that their packets form trains.
	void add_requests();
	// What a responder might make of a request that rove has sent.
	void add_answer(const Packet &request);
	void add_cnp();
	void damage();

	Random &random;
	const Arena &arena;
	uint8_t service;
	uint32_t qpn;
	uint32_t psn;
	uint32_t srqn;
	std::vector<Packet> packets{};

private:
	Packet &begin(uint8_t operation, uint32_t number);
	void add_message(uint8_t base, bool immediate, uint32_t length);
	void add_fetch(uint8_t operation, uint32_t length);
	void add_read_response(uint32_t number, uint32_t length);
	void damage_packet(Packet &packet);
};
