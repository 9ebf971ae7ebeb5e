// SPDX-License-Identifier: GPL-2.0-only OR MIT
// TCP connections that always have more to send, with both ends driven by one thread.
#pragma once

#include <deque>

#include "crowd.hpp"

class TcpFlows
{
public:
	TcpFlows(const Hosts &hosts, uint32_t count, const std::string &algorithm);

	std::vector<Tally> run(const Period &period);

private:
	struct Fd {
		Fd(int result, const char *what);
		Fd(const Fd &) = delete;
		Fd &operator=(const Fd &) = delete;
		~Fd();

		int fd;
	};

	static int make_socket(const Host &host, const std::string &algorithm);

	std::deque<Fd> sockets_; // each sender, and then its receiver
};
