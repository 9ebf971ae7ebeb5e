// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Reads rove.conf, as rove.conf(5) describes it, and writes a section into it.
#pragma once

#include <map>

#include "commands/settings.hpp"

namespace rovectl
{

inline constexpr const char *default_config_path = "/etc/rove/rove.conf";

struct Section {
	DeviceConfig config;	// its `netdev` is the heading: a name or a glob
	bool is_broken = false; // one of its lines is a mistake
	bool has_name = false;	// it has a line for "name", perhaps a mistaken one
	size_t last_line = 0;	// the index of its last setting's line, or of its heading's
	std::map<std::string, size_t> lines; // the same, for each setting's key

	bool is_glob() const;
	// Whether the heading is a glob that matches this netdev's name, in any letter case.
	bool covers(const std::string &netdev) const;
};

struct ConfigFile {
	std::string path;
	Strings lines; // as they were typed, each with its line ending
	std::vector<Section> sections;
	std::vector<Error> mistakes; // each names its line
};

// A mistake spoils only the section that it is in. These throw if none of the file can be used.
ConfigFile parse_config(const std::string &path, const std::string &text);
ConfigFile read_config(const std::string &path);

// The file with these settings in `section`, or in a new section if that is null. Every other byte
// stays as it is.
ConfigFile with_settings(const ConfigFile &file, const Section *section, const DeviceConfig &given);

} // namespace rovectl
