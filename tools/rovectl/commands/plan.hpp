// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Matches the sections of rove.conf to the netdevs that exist: which is to have a device, with what
// settings, and under which name.
//
// A name must not depend on which netdevs have appeared so far. So a section with no "name" has a
// number by its place in the file, and a netdev that a glob matches lends its own name.
#pragma once

#include "commands/config.hpp"
#include "host/netdev.hpp"

namespace rovectl
{

struct PlannedDevice {
	const Netdev *netdev = nullptr;	  // null for a section that matches none
	const Section *section = nullptr; // the one that names the netdev, if there is one
	DeviceConfig config;		  // of its globs and then its section, without broken ones
	std::string automatic_name;	  // for when that has no name
	bool has_sound_section = false;
	bool has_broken_section = false;
	std::string likely_mistake; // why a section matches no netdev, unless it is just too early

	std::string name() const;
};

// A sentence for a section that matches no netdev.
std::string absence_of(const PlannedDevice &planned);

// A plan points into the file and the netdevs that it is made from, so they must outlive it.
struct Plan {
	Plan(const ConfigFile &file, const Netdevs &netdevs);
	const PlannedDevice *find(const std::string &netdev) const;

	std::vector<PlannedDevice> devices; // first those of globs, in the order of the file
	Strings misspelt;		    // the netdevs that a mistaken heading is likely to mean
	std::vector<Error> mistakes;	    // the file's too
};

} // namespace rovectl
