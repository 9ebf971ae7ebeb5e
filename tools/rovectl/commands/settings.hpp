// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The settings of a device. The flags of "up", the arguments of "set" and rove.conf all use the
// same keys and go through the same checks.
#pragma once

#include <array>

#include "base.hpp"

namespace rovectl
{

// The settings that are files in /sys/class/infiniband/DEV/, in the order in which they are written
// and shown.
inline constexpr std::array device_files{
	"segmentation",
	"trust",
	"traffic_class",
	"dscp2prio",
	"congestion_control",
	"delay_target_us",
	"repath",
	"busy_poll",
	"strict",
	"strict_seed",
	"np_enable",
	"np_cnp_dscp",
	"np_cnp_prio",
	"np_cnp_prio_mode",
	"np_min_time_between_cnps",
	"rp_enable",
	"rp_ai_rate",
	"rp_byte_reset",
	"rp_clamp_tgt_rate",
	"rp_clamp_tgt_rate_ati",
	"rp_dce_tcp_g",
	"rp_dce_tcp_rtt",
	"rp_gd",
	"rp_hai_rate",
	"rp_initial_alpha_value",
	"rp_max_rate",
	"rp_min_dec_fac",
	"rp_min_rate",
	"rp_rate_reduce_monitor_period",
	"rp_rate_to_set_on_first_cnp",
	"rp_threshold",
	"rp_time_reset",
};

constexpr unsigned dscp_count = 64;
constexpr unsigned priority_count = 8;

struct Setting {
	std::string key;
	std::string value;   // validated, and in the form that sysfs uses
	std::string origin;  // "FILE:LINE: " for error messages, or empty for the command line
	std::string alias{}; // the key as it was given
};

// The settings that one command line, or one section of rove.conf, gives for one netdev's device.
class DeviceConfig
{
public:
	// Throws if the key is unknown or has been given before, or if the value is invalid.
	void add(const std::string &key, const std::string &value, const std::string &where = "");
	// Takes "KEY=VALUE" and "KEY VALUE".
	void add(const Strings &words);
	// Adds the settings that "lossless" and "dcqcn" imply, except those that were given
	// explicitly.
	void expand_presets();
	// For "lossless = off": undoes what "on" has done to a device that has these values.
	void undo_lossless(const std::string &traffic_class, const std::string &cm_traffic_class,
			   const std::string &congestion_control);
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
