// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What this network namespace's IPsec policies do to UDP between two addresses.
#pragma once

#include "host/netdev.hpp"

namespace rovectl
{

struct UdpFlow {
	Address local;
	Address remote;
	uint16_t port = 0; // the destination port, in both directions
	int netdev = 0;
};

struct Ipsec {
	bool applies = false;	  // a policy asks for ESP on the way out
	bool has_key = false;	  // and there is a security association for it
	std::string cipher;	  // empty if that only authenticates
	bool is_required = false; // a policy drops what the peer sends without ESP
};

// Throws an Error with the code EPERM unless the caller administers the namespace.
Ipsec ipsec_of(const UdpFlow &flow);

} // namespace rovectl
