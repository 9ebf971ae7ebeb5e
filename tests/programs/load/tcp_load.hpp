// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A workload's messages over TCP, with both ends in one thread that sleeps, as in Load.
#pragma once

#include <deque>

#include "load.hpp"

class TcpLoad
{
public:
	// The addresses are IPv4, and this host's own.
	TcpLoad(const std::string &sender, const std::string &receiver, const Workload &work);

	void run(uint64_t messages);
	void verify_buffers() const;

private:
	class Socket
	{
	public:
		explicit Socket(int descriptor);
		Socket(const Socket &) = delete;
		Socket &operator=(const Socket &) = delete;
		~Socket();

		const int fd;
	};

	struct Connection {
		Connection(const std::string &from, const Socket &listener, size_t ring_size);

		Socket sender;
		Socket receiver;
		verbs::Pages source; // rings of as many messages as may be outstanding
		verbs::Pages sink;
		uint64_t sent = 0; // bytes
		uint64_t received = 0;
	};

	bool transfer(Connection &c) const;
	void sleep() const;

	size_t size_;
	bool takes_turns_;
	uint64_t goal_ = 0; // bytes on each connection
	std::deque<Connection> connections_;
};
