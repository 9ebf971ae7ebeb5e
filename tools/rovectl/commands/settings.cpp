// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "commands/settings.hpp"

#include <algorithm>
#include <initializer_list>

namespace rovectl
{
namespace
{

// DSCP 26, with ECT(0).
constexpr unsigned lossless_traffic_class = 106;
constexpr unsigned ect0 = 2;
constexpr size_t longest_name = 63;

enum class Unit { none, mbps, microseconds };

struct Range {
	std::string_view key;
	uint64_t least;
	uint64_t most;
	bool has_auto;
	Unit unit = Unit::none;
	std::string_view unit_text = unit == Unit::mbps ? " Mb/s, as in 10000 or 10G" :
				     unit == Unit::microseconds ?
							  " microseconds, as in 2000 or 2ms" :
							  "";
};

// The limits below repeat the module's, because a dry run cannot ask the module.
constexpr uint64_t million = 1000000;
constexpr auto ranges = std::to_array<Range>({
	{"delay_target_us", 10, million, true, Unit::microseconds},
	{"np_cnp_prio_mode", 0, 1, false},
	{"np_min_time_between_cnps", 0, million, false, Unit::microseconds},
	{"rp_ai_rate", 0, million, true, Unit::mbps},
	{"rp_byte_reset", 0, 1 << 24, true, Unit::none, " units of 64 bytes"},
	{"rp_clamp_tgt_rate", 0, 1, false},
	{"rp_clamp_tgt_rate_ati", 0, 1, false},
	{"rp_dce_tcp_g", 0, 1023, false, Unit::none, ", in 1024ths"},
	{"rp_dce_tcp_rtt", 1, million, true, Unit::microseconds},
	{"rp_gd", 10, 11, false},
	{"rp_hai_rate", 0, million, true, Unit::mbps},
	{"rp_initial_alpha_value", 0, 1024, false, Unit::none, ", in 1024ths"},
	{"rp_max_rate", 0, million, false, Unit::mbps},
	{"rp_min_dec_fac", 0, 100, false, Unit::none, " per cent, without the sign"},
	{"rp_min_rate", 1, million, false, Unit::mbps},
	{"rp_rate_reduce_monitor_period", 0, million, true, Unit::microseconds},
	{"rp_rate_to_set_on_first_cnp", 0, million, true, Unit::mbps},
	{"rp_threshold", 0, 31, false},
	{"rp_time_reset", 1, million, true, Unit::microseconds},
	{"strict_seed", 0, INT32_MAX, false},
});

bool is_among(const std::string &word, std::initializer_list<std::string_view> words)
{
	return std::find(words.begin(), words.end(), word) != words.end();
}

// By how many decimal places a suffix moves a number, if it is a suffix of this unit.
std::optional<size_t> places_of(const std::string &suffix, Unit unit)
{
	const std::string word = lower(suffix);

	if (unit == Unit::microseconds && is_among(word, {"us", "usec", "\u00b5s", "\u03bcs"}))
		return 0;
	if (unit == Unit::microseconds && is_among(word, {"ms", "msec", "s", "sec"}))
		return word.starts_with('m') ? 3 : 6;
	// GB/s would be bytes, and so would tc's "gbps".
	if (unit == Unit::mbps && (word.starts_with('m') || word.starts_with('g')) &&
	    (is_among(word.substr(1), {"", "bit", "bit/s"}) ||
	     is_among(suffix.substr(1), {"b", "b/s"}) || is_among(suffix, {"Mbps", "Gbps"})))
		return word.starts_with('g') ? 3 : 0;
	return std::nullopt;
}

// Parses a plain number, or one such as 2.5G that is whole in the setting's own unit.
std::optional<uint64_t> to_quantity(const std::string &text, Unit unit)
{
	const size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
	const size_t point = std::min(text.find('.'), end);
	const auto places = places_of(trim(text.substr(end)), unit);
	std::string fraction = point < end ? text.substr(point + 1, end - point - 1) : "";

	if (!places)
		return to_number(lower(text));
	// In many countries 1.000 is a thousand, so three decimals are not taken.
	if (!point || fraction.size() > *places || fraction.size() == 3)
		return std::nullopt;
	fraction.resize(*places, '0');
	return to_number(text.substr(0, point) + fraction);
}

std::string parse_in_range(const Range &range, const std::string &text)
{
	const auto number = to_quantity(text, range.unit);

	if (range.has_auto && lower(text) == "auto")
		return "auto";
	if (!number || *number < range.least || *number > range.most)
		throw Error(fmt::format("{} to {}{}{}", range.least, range.most, range.unit_text,
					range.has_auto ? ", or auto" : ""),
			    "", ERANGE);
	return std::to_string(*number);
}

uint64_t number_up_to(uint64_t limit, const std::string &text)
{
	const auto number = to_number(text);

	if (!number || *number > limit)
		throw Error(fmt::format("a number from 0 to {}", limit));
	return *number;
}

std::string one_of(const std::string &word, std::initializer_list<std::string_view> words)
{
	if (!is_among(word, words))
		throw Error("one of " + join({words.begin(), words.end()}, ", "));
	return word;
}

std::string parse_on_off(const std::string &word)
{
	if (is_among(word, {"on", "yes", "true", "1"}))
		return "1";
	if (is_among(word, {"off", "no", "false", "0"}))
		return "0";
	throw Error("on or off");
}

std::string parse_priority_mask(const std::string &text)
{
	const Strings words = split(text, ", \t");
	unsigned mask = 0;

	if (is_among(text, {"none", "off", "no"}))
		return "0";
	for (const std::string &word : words) {
		const uint64_t priority = to_number(word).value_or(priority_count);

		// Refuse repeats, so that mlnx_qos's form, 0,0,0,1,0,0,0,0, is not taken to mean
		// priorities 0 and 1.
		if (priority >= priority_count || (mask >> priority & 1)) {
			mask = 0;
			break;
		}
		mask |= 1U << priority;
	}
	if (!mask)
		throw Error("none, or priorities from 0 to 7, each once, as in 3 or 3,4");
	return std::to_string(mask);
}

std::string parse_dscp_map(const std::string &text)
{
	Strings numbers = split(text, ", \t");

	if (numbers.size() != 2 && numbers.size() != dscp_count)
		throw Error("DSCP,PRIORITY or all 64 priorities");
	for (std::string &number : numbers) {
		const bool is_dscp = numbers.size() == 2 && &number == numbers.data();

		number = std::to_string(
			number_up_to((is_dscp ? dscp_count : priority_count) - 1, number));
	}
	return join(numbers, " ");
}

std::string parse_device_name(const std::string &name)
{
	const auto is_bad = [](unsigned char letter) {
		return letter <= ' ' || letter == '/' || letter == '%';
	};

	if (name.empty() || name.size() > longest_name || name.starts_with('.') ||
	    std::any_of(name.begin(), name.end(), is_bad))
		throw Error("up to 63 characters, without spaces, / or %, or a dot in front");
	return name;
}

// Returns the setting under its canonical key, or nothing if the key is unknown. For an invalid
// value it throws an Error whose text describes the valid ones.
std::optional<Setting> parse_setting(const std::string &key, const std::string &text)
{
	const std::string word = lower(text);
	const auto as_number = [&](const std::string &name, uint64_t limit) {
		return Setting{name, std::to_string(number_up_to(limit, word)), ""};
	};
	const auto as = [&](const std::string &value) { return Setting{key, value, ""}; };

	if (key == "name")
		return as(parse_device_name(text));
	if (is_among(key, {"lossless", "dcqcn"}))
		return as(parse_on_off(word));
	if (key == "trust")
		return as(one_of(word, {"dscp", "pcp"}));
	if (key == "segmentation")
		return as(one_of(word, {"auto", "on", "off"}));
	if (key == "congestion_control")
		return as(one_of(word, {"auto", "dcqcn", "delay"}));
	if (is_among(key, {"busy_poll", "nak_whole_messages", "repath", "roce_v1", "strict"}))
		return as(parse_on_off(word) == "1" ? "on" : "off");
	if (key == "cm_roce_mode")
		return as(one_of(word.starts_with("v") ? word.substr(1) : word, {"1", "2"}));
	if (key == "pfc")
		return as(parse_priority_mask(word));
	if (key == "dscp2prio")
		return as(parse_dscp_map(word));
	if (key == "dscp")
		return Setting{"traffic_class",
			       std::to_string(number_up_to(dscp_count - 1, word) << 2 | ect0), ""};
	if (key == "priority")
		return as_number(key, priority_count - 1);
	if (is_among(key, {"traffic_class", "cm_traffic_class", "np_enable", "rp_enable"}))
		return as_number(key, UINT8_MAX);
	if (is_among(key, {"cnp_dscp", "np_cnp_dscp"}))
		return as_number("np_cnp_dscp", dscp_count - 1);
	if (is_among(key, {"cnp_priority", "np_cnp_prio"}))
		return as_number("np_cnp_prio", priority_count - 1);
	for (const Range &range : ranges)
		if (range.key == key)
			return as(parse_in_range(range, text));
	return std::nullopt;
}

Error unknown_key(const std::string &key, const std::string &where)
{
	Strings keys{"name",	 "lossless",	 "dcqcn",	    "dscp",
		     "priority", "pfc",		 "cnp_dscp",	    "cnp_priority",
		     "roce_v1",	 "cm_roce_mode", "cm_traffic_class"};
	std::string cause = where + "there is no setting " + quote(key);

	for (const DeviceFile &file : device_files)
		keys.emplace_back(file.name);
	for (const std::string &known : keys)
		if (is_slip_for(join(split(key, "-_ "), "_"), known))
			return Error(cause.append("; did you mean " + known + "?"),
				     "man rove.conf");
	return Error(cause, "man rove.conf");
}

} // namespace

const Setting &DeviceConfig::add(const std::string &key, const std::string &value,
				 const std::string &where)
{
	const std::string plain_key = join(split(lower(key), "-_ \t"), "_");
	std::optional<Setting> setting;

	try {
		setting = parse_setting(plain_key, trim(value));
	} catch (const Error &expected) {
		throw Error(where +
			    (expected.code == ERANGE ? "cannot set " + plain_key + " to " :
						       plain_key + " cannot be ") +
			    quote(value) + ": it takes " + expected.what());
	}
	if (!setting)
		throw unknown_key(key, where);
	if (const Setting *first = find(setting->key))
		throw Error(where + first->alias + " is given twice" +
			    (first->alias == plain_key ? "" : ", the second time as " + plain_key));
	settings_.push_back({setting->key, setting->value, where, plain_key, trim(value)});
	return settings_.back();
}

void DeviceConfig::add(const Strings &words)
{
	for (size_t i = 0; i < words.size(); i++) {
		const std::string &word = words[i];

		if (const size_t equals = word.find('='); equals != std::string::npos)
			add(word.substr(0, equals), word.substr(equals + 1));
		else if (++i < words.size())
			add(word, words[i]);
		else
			throw Error(quote(word) + " has no value; write KEY=VALUE");
	}
}

void DeviceConfig::expand_presets()
{
	if (number("lossless").value_or(0)) {
		const std::string where = find("lossless")->origin;

		set_default("trust", "dscp", where);
		set_default("traffic_class", std::to_string(lossless_traffic_class), where);

		const unsigned traffic_class = number("traffic_class").value_or(0);

		set_default("cm_traffic_class", std::to_string(traffic_class), where);
		// The priority is the top three bits of the DSCP, as most switches have it by
		// default.
		if (!find("dscp2prio"))
			set_default("priority", std::to_string(traffic_class >> 5), where);
		set_default("dcqcn", "1", where);
		set_default("congestion_control", "dcqcn", where);
		set_default("np_cnp_dscp", "48", where);
		set_default("np_cnp_prio", "6", where);
		set_default("np_cnp_prio_mode", "0", where);
	}
	if (const auto dcqcn = number("dcqcn")) {
		const std::string where = find("dcqcn")->origin;

		for (const char *mask : {"np_enable", "rp_enable"})
			set_default(mask, *dcqcn ? "255" : "0", where);
	}
}

void DeviceConfig::override_with(const DeviceConfig &later)
{
	std::erase_if(settings_, [&](const Setting &each) { return later.find(each.key); });
	settings_.insert(settings_.end(), later.settings_.begin(), later.settings_.end());
	netdev = later.netdev;
	origin = later.origin;
}

void DeviceConfig::add_defaults()
{
	for (const DeviceFile &file : device_files)
		set_default(file.name, file.initial, origin);
	set_default("cm_traffic_class", "0", origin);
	set_default("cm_roce_mode", "2", origin);
	set_default("roce_v1", "off", origin);
	set_default("lossless", "0", origin);
}

// The other settings that "lossless" implies are the defaults of a new device, and so need no
// undoing.
void DeviceConfig::undo_lossless(const std::string &traffic_class,
				 const std::string &cm_traffic_class,
				 const std::string &congestion_control)
{
	const std::string where = find("lossless")->origin;
	const auto undo = [&](const char *key, const std::string &value) {
		if (!value.empty() && (traffic_class == cm_traffic_class ||
				       value == std::to_string(lossless_traffic_class)))
			set_default(key, "0", where);
	};

	undo("traffic_class", traffic_class);
	undo("cm_traffic_class", cm_traffic_class);
	if (congestion_control == "dcqcn" && find("traffic_class") && traffic_class != "0")
		set_default("congestion_control", "auto", where);
}

const Setting *DeviceConfig::find(const std::string &key) const
{
	for (const Setting &setting : settings_)
		if (setting.key == key)
			return &setting;
	return nullptr;
}

std::optional<unsigned> DeviceConfig::number(const std::string &key) const
{
	const Setting *setting = find(key);

	return setting ? to_number(setting->value) : std::nullopt;
}

void DeviceConfig::set_default(const std::string &key, const std::string &value,
			       const std::string &where)
{
	if (!find(key))
		settings_.push_back({key, value, where});
}

} // namespace rovectl
