// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What an operator asks of a device, in the same words for flags, "set" and rove.conf.
#pragma once

#include <array>

#include "base.hpp"

namespace rovectl
{

// The files in /sys/class/infiniband/DEV/.
inline constexpr std::array device_files{
	"segmentation",
	"trust",
	"traffic_class",
	"dscp2prio",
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
	std::string value;  // checked, and spelled as the kernel does; a switch is 0 or 1
	std::string origin; // "FILE:LINE: ", or empty
};

class Wish
{
public:
	// Throws at a wrong key or value, and at a key that it has already.
	void add(const std::string &key, const std::string &value, const std::string &where = "");
	// Takes "KEY=VALUE" and "KEY VALUE".
	void add(const Strings &words);
	// Fills in what "lossless" and "dcqcn" stand for, around what has been given.
	void expand();
	const Setting *find(const std::string &key) const;
	std::optional<unsigned> number(const std::string &key) const;

	std::string netdev;
	std::string origin;

private:
	void suggest(const std::string &key, const std::string &value, const std::string &where);

	std::vector<Setting> settings_;
};

} // namespace rovectl
