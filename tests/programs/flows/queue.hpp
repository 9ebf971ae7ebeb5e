// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The tbf qdisc of a network namespace. Starting tc to read it would disturb the flows.
#pragma once

#include <libmnl/libmnl.h>

#include "support/verbs.hpp"

class Queue
{
public:
	// Moves the calling thread into the namespace, which the verbs do not care about.
	explicit Queue(const std::string &name);

	[[nodiscard]] uint64_t bytes() const;

private:
	verbs::Handle<mnl_socket, mnl_socket_close> socket_;
};
