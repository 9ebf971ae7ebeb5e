// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The settings of a device. The flags of "up", the arguments of "set" and rove.conf all use the
// same keys and go through the same checks.
#pragma once

#include <array>

#include "base.hpp"

namespace rovectl
{

struct DeviceFile {
	const char *name;
	const char *initial; // its value in a new device
};

// The settings that are files in /sys/class/infiniband/DEV/, in the order in which they are written
// and shown.
inline constexpr auto device_files = std::to_array<DeviceFile>({
	{"segmentation", "auto"},
	{"trust", "dscp"},
	{"traffic_class", "0"},
	{"dscp2prio", "0 0 0 0 0 0 0 0 1 1 1 1 1 1 1 1 2 2 2 2 2 2 2 2 3 3 3 3 3 3 3 3 "
		      "4 4 4 4 4 4 4 4 5 5 5 5 5 5 5 5 6 6 6 6 6 6 6 6 7 7 7 7 7 7 7 7"},
	{"congestion_control", "auto"},
	{"delay_target_us", "auto"},
	{"repath", "on"},
	{"busy_poll", "on"},
	{"nak_whole_messages", "off"},
	{"strict", "off"},
	{"strict_seed", "0"},
	{"np_enable", "255"},
	{"np_cnp_dscp", "48"},
	{"np_cnp_prio", "6"},
	{"np_cnp_prio_mode", "0"},
	{"np_min_time_between_cnps", "4"},
	{"rp_enable", "255"},
	{"rp_ai_rate", "auto"},
	{"rp_byte_reset", "auto"},
	{"rp_clamp_tgt_rate", "1"},
	{"rp_clamp_tgt_rate_ati", "1"},
	{"rp_dce_tcp_g", "992"},
	{"rp_dce_tcp_rtt", "auto"},
	{"rp_gd", "11"},
	{"rp_hai_rate", "auto"},
	{"rp_initial_alpha_value", "256"},
	{"rp_max_rate", "0"},
	{"rp_min_dec_fac", "50"},
	{"rp_min_rate", "1"},
	{"rp_rate_reduce_monitor_period", "auto"},
	{"rp_rate_to_set_on_first_cnp", "auto"},
	{"rp_threshold", "1"},
	{"rp_time_reset", "auto"},
});

constexpr unsigned dscp_count = 64;
constexpr unsigned priority_count = 8;

struct Setting {
	std::string key;
	std::string value;   // validated, and in the form that sysfs uses
	std::string origin;  // "FILE:LINE: " for error messages, or empty for the command line
	std::string alias{}; // the key as it was given; empty if rovectl has added the setting
	std::string typed{}; // the value as it was given
};

// The settings that one command line, or one section of rove.conf, gives for one netdev's device.
class DeviceConfig
{
public:
	// Throws if the key is unknown or has been given before, or if the value is invalid.
	const Setting &add(const std::string &key, const std::string &value,
			   const std::string &where = "");
	// Takes "KEY=VALUE" and "KEY VALUE".
	void add(const Strings &words);
	// Adds the settings that "lossless" and "dcqcn" imply, except those that were given
	// explicitly.
	void expand_presets();
	// Takes over the settings and the origin of a later section.
	void override_with(const DeviceConfig &later);
	// Adds the value that a new device has, for each setting that has none.
	void add_defaults();
	// For "lossless = off": undoes what "on" has done to a device that has these values.
	void undo_lossless(const std::string &traffic_class, const std::string &cm_traffic_class,
			   const std::string &congestion_control);
	const std::vector<Setting> &settings() const { return settings_; }
	const Setting *find(const std::string &key) const;
	std::optional<unsigned> number(const std::string &key) const;

	std::string netdev;
	std::string origin;

private:
	void set_default(const std::string &key, const std::string &value,
			 const std::string &where);

	std::vector<Setting> settings_;
};

} // namespace rovectl
