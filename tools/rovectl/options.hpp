// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The command line.
#pragma once

#include "base.hpp"

namespace rovectl
{

struct Options {
	std::string command;
	std::string subject; // a netdev, a device or a peer
	Strings settings;    // "KEY=VALUE", or "KEY" and "VALUE"
	std::string config = "/etc/rove/rove.conf";
	std::string listen = "127.0.0.1:9791";
	unsigned timeout_s = 15;
	double interval_s = 1;
	unsigned count = 0;
	unsigned pid = 0;
	bool json = false;
	bool dry_run = false;
	bool no_wait = false;
	bool all = false;
	bool watch = false;
	bool clear = false;
	bool check = false;
	bool force = false;
	bool keep = false;
	bool persist = false;
	bool follow = false;
};

// Returns an exit status if rovectl is to exit now, as after --help or a usage error.
std::optional<int> parse_options(int argc, char **argv, Options &options);

} // namespace rovectl
