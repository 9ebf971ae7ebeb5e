// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "commands/rule.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <span>

#include <fmt/format.h>

namespace rovectl
{
namespace
{

using Names = std::span<const std::string_view>;

// In the order of enum ibv_wc_status, and of the kernel's enum rove_rule_opcode.
constexpr auto statuses = std::to_array<std::string_view>(
	{"success",	     "loc_len_err",	  "loc_qp_op_err",     "loc_eec_op_err",
	 "loc_prot_err",     "wr_flush_err",	  "mw_bind_err",       "bad_resp_err",
	 "loc_access_err",   "rem_inv_req_err",	  "rem_access_err",    "rem_op_err",
	 "retry_exc_err",    "rnr_retry_exc_err", "loc_rdd_viol_err",  "rem_inv_rd_req_err",
	 "rem_abort_err",    "inv_eecn_err",	  "inv_eec_state_err", "fatal_err",
	 "resp_timeout_err", "general_err"});
constexpr auto opcodes =
	std::to_array<std::string_view>({"send", "write", "read", "atomic", "ack", "cnp"});
constexpr auto faults =
	std::to_array<std::string_view>({"drop", "delay", "reorder", "duplicate", "corrupt", "fail",
					 "rnr", "cq_overrun", "port_down", "device_fatal"});
constexpr auto modifiers = std::to_array<std::string_view>(
	{"after", "by", "count", "nth", "opcode", "pid", "qpn", "seed"});
constexpr uint32_t last_qpn = 0xffffff, last_pid = 1 << 22;
constexpr uint32_t usual_wait_us = 10000, longest_wait_us = 60000000;

bool has(Names names, std::string_view name)
{
	return std::count(names.begin(), names.end(), name);
}

bool is_for_device(const std::string &action)
{
	return action == "port_down" || action == "device_fatal";
}

bool waits(const std::string &action)
{
	return action == "delay" || action == "reorder";
}

// The parse_*() functions throw an Error whose text describes the valid values.
uint32_t parse_name(Names names, const std::string &word)
{
	if (!has(names, word))
		throw Error("one of " + join({names.begin(), names.end()}, ", "));
	return std::find(names.begin(), names.end(), word) - names.begin();
}

uint32_t parse_number(const std::string &word, uint32_t least, uint32_t most)
{
	const auto number = to_number(word);

	if (!number || *number < least || *number > most)
		throw Error(fmt::format("a number from {} to {}", least, most));
	return *number;
}

// A decimal number and one of these units, as a whole number from 1 to `most`.
std::optional<uint32_t> to_quantity(const std::string &word,
				    const std::map<std::string, double> &units, uint32_t most)
{
	const char *end = word.data() + word.size();
	double number = 0;
	const auto unit =
		units.find(trim(std::string(std::from_chars(word.data(), end, number).ptr, end)));

	if (unit == units.end())
		return std::nullopt;
	number = std::round(number * unit->second);
	return number >= 1 && number <= most ? std::optional<uint32_t>(number) : std::nullopt;
}

std::optional<uint32_t> to_time(const std::string &word)
{
	return to_quantity(word, {{"us", 1}, {"ms", 1e3}, {"s", 1e6}}, longest_wait_us);
}

uint32_t parse_time(const std::string &word)
{
	if (const auto time = to_time(word))
		return *time;
	throw Error("a time from 1us to 60s, such as 20ms");
}

uint32_t parse_share(const std::string &word)
{
	if (word == "on" || word == "yes" || word == "all")
		return Rule::all_shares;
	if (const auto share = to_quantity(word, {{"%", Rule::all_shares / 100}}, Rule::all_shares))
		return *share;
	throw Error("on, or a share from 0.0001% to 100%");
}

void set_fault(Rule &rule, const std::string &action, std::string word)
{
	rule.action = action;
	rule.value = waits(action) ? usual_wait_us : 0;
	if (action == "fail") {
		if (word.starts_with("ibv_wc_"))
			word.erase(0, word.find("wc_") + 3);
		rule.value = 1 + parse_name(Names(statuses).subspan(1), word);
	} else if (const auto time = to_time(word); time && waits(action)) {
		rule.value = *time;
	} else {
		rule.share = parse_share(word);
	}
	if (is_for_device(action) && rule.share != Rule::all_shares)
		throw Error("only on");
	// One of these ends a QP, and a test usually wants the next one to work.
	rule.count = action == "fail" || (action == "cq_overrun" && rule.share == Rule::all_shares);
}

void set_modifier(Rule &rule, const std::string &key, const std::string &word)
{
	if (key == "after") {
		rule.after = parse_number(word, 0, UINT32_MAX);
	} else if (key == "nth") {
		rule.after = parse_number(word, 1, UINT32_MAX) - 1;
		rule.count = 1;
	} else if (key == "count") {
		rule.count = word == "all" ? 0 : parse_number(word, 1, UINT32_MAX);
	} else if (key == "seed") {
		rule.seed = parse_number(word, 0, UINT32_MAX);
	} else if (key == "qpn") {
		rule.qpn = parse_number(word, 1, last_qpn);
	} else if (key == "pid") {
		rule.pid = parse_number(word, 1, last_pid);
	} else if (key == "by") {
		rule.value = waits(rule.action) ? parse_time(word) : rule.value;
	} else {
		for (const std::string &name : word.empty() ? Strings{""} : split(word, ", "))
			rule.opcodes |= 1U << parse_name(opcodes, name);
	}
}

std::map<std::string, std::string> read_pairs(const Strings &words)
{
	std::map<std::string, std::string> pairs;

	for (const std::string &word : words) {
		const size_t equals = word.find('=');
		const std::string key = join(split(lower(word.substr(0, equals)), "-_ \t"), "_");

		if (!has(faults, key) && !has(modifiers, key))
			throw Error("a rule has no key " + quote(word.substr(0, equals)),
				    "man rovectl");
		if (equals == std::string::npos && !has(faults, key))
			throw Error(key + " has no value; write KEY=VALUE");
		if (!pairs.emplace(key, equals == std::string::npos ?
						"on" :
						lower(trim(word.substr(equals + 1))))
			     .second)
			throw Error(key + " is given twice");
	}
	if (pairs.contains("nth") && (pairs.contains("after") || pairs.contains("count")))
		throw Error("nth takes the place of after and count");
	if (pairs.contains("by") && !pairs.contains("delay") && !pairs.contains("reorder"))
		throw Error("by is only for delay and reorder");
	return pairs;
}

template <typename Setter>
void set_or_explain(Rule &rule, const std::string &key, const std::string &word, Setter set)
{
	try {
		set(rule, key, word);
	} catch (const Error &expected) {
		throw Error(fmt::format("{} cannot be {}: it takes {}", key, quote(word),
					expected.what()));
	}
}

constexpr auto kernel_fields = std::to_array<std::pair<std::string_view, uint32_t Rule::*>>({
	{"share", &Rule::share},
	{"after", &Rule::after},
	{"count", &Rule::count},
	{"seed", &Rule::seed},
	{"qpn", &Rule::qpn},
	{"pid", &Rule::pid},
	{"opcodes", &Rule::opcodes},
	{"value", &Rule::value},
	{"seen", &Rule::seen},
	{"fired", &Rule::fired},
});

} // namespace

std::vector<Rule> parse_rules(const Strings &words)
{
	const auto pairs = read_pairs(words);
	std::vector<Rule> rules;

	for (const auto &[action, value] : pairs) {
		if (!has(faults, action))
			continue;

		Rule &rule = rules.emplace_back();

		set_or_explain(rule, action, value, set_fault);
		for (const auto &[key, word] : pairs) {
			if (!has(modifiers, key))
				continue;
			if (is_for_device(action))
				throw Error(fmt::format(
					"{} acts at once on the whole device, and takes no {}",
					action, key));
			set_or_explain(rule, key, word, set_modifier);
		}
	}
	if (rules.empty())
		throw Error("a rule needs a fault: " + join({faults.begin(), faults.end()}, ", "));
	return rules;
}

Strings rule_words(const Rule &rule)
{
	Strings words, names;

	if (rule.action == "fail" && rule.value < statuses.size())
		words.push_back(fmt::format("fail={}", statuses[rule.value]));
	else if (rule.share == Rule::all_shares)
		words.push_back(rule.action + "=on");
	else
		words.push_back(fmt::format("{}={:g}%", rule.action,
					    100.0 * rule.share / Rule::all_shares));
	if (is_for_device(rule.action))
		return words;

	for (size_t bit = 0; bit < opcodes.size(); bit++)
		if (rule.opcodes >> bit & 1)
			names.emplace_back(opcodes[bit]);
	if (waits(rule.action))
		words.push_back(fmt::format("by={}us", rule.value));
	if (!names.empty())
		words.push_back("opcode=" + join(names, ","));
	for (const auto &[key, value] :
	     {std::pair{"qpn", rule.qpn}, {"pid", rule.pid}, {"after", rule.after}})
		if (value)
			words.push_back(fmt::format("{}={}", key, value));
	words.push_back("count=" + (rule.count ? std::to_string(rule.count) : "all"));
	words.push_back(fmt::format("seed={}", rule.seed));
	return words;
}

std::string kernel_line(const Rule &rule)
{
	std::string line = rule.action;

	// The last two are the kernel's to count.
	for (const auto &[key, field] : std::span(kernel_fields).first(kernel_fields.size() - 2))
		line += fmt::format(" {}={}", key, rule.*field);
	return line;
}

Rule parse_kernel_line(const std::string &line)
{
	Rule rule;

	rule.action = line.substr(0, line.find(' '));
	for (const std::string &word : split(line, " "))
		for (const auto &[key, field] : kernel_fields)
			if (word.starts_with(std::string(key) + "="))
				rule.*field = to_number(word.substr(key.size() + 1)).value_or(0);
	return rule;
}

} // namespace rovectl
