// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "commands/rule.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <map>
#include <span>

#include <arpa/inet.h>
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
// In the order of the kernel's enum rove_resource, and then of enum ibv_qp_state.
constexpr auto verbs = std::to_array<std::string_view>(
	{"alloc_pd", "open_xrcd", "reg_mr", "alloc_mw", "create_ah", "create_cq", "create_qp",
	 "create_srq", "alloc_dm", "to_reset", "to_init", "to_rtr", "to_rts", "to_sqd", "to_sqe",
	 "to_err"});
constexpr uint32_t transitions = 0x7f << 9;
constexpr auto errors = std::to_array<std::pair<std::string_view, uint32_t>>({
	{"enomem", ENOMEM},
	{"einval", EINVAL},
	{"efault", EFAULT},
	{"eperm", EPERM},
	{"eacces", EACCES},
	{"eagain", EAGAIN},
	{"ebusy", EBUSY},
	{"eio", EIO},
	{"enospc", ENOSPC},
	{"etimedout", ETIMEDOUT},
	{"enetunreach", ENETUNREACH},
	{"eopnotsupp", EOPNOTSUPP},
});
constexpr auto faults = std::to_array<std::string_view>(
	{"drop", "delay", "reorder", "duplicate", "corrupt", "ecn", "partition", "reject",
	 "no_answer", "refuse", "fail", "fail_recv", "rnr", "cq_overrun", "port_down",
	 "device_fatal"});
constexpr auto modifiers =
	std::to_array<std::string_view>({"after", "by", "count", "errno", "for", "nth", "opcode",
					 "peer", "pid", "qpn", "seed", "share"});
constexpr uint32_t last_qpn = 0xffffff, last_pid = 1 << 22;
constexpr uint32_t usual_wait_us = 10000, longest_wait_us = 60000000;
constexpr uint32_t longest_life_ms = 24 * 3600 * 1000;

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

bool has_status(const std::string &action)
{
	return action == "fail" || action == "fail_recv";
}

// The value of such a fault says what is to happen, so its probability has a key of its own.
bool takes_share_key(const std::string &action)
{
	return has_status(action) || action == "refuse" || action == "partition";
}

// Returns why this fault cannot be narrowed by this key, or null if it can.
const char *why_not(const std::string &action, const std::string &key)
{
	const bool is_of_a_qp = key == "qpn" || key == "pid" || key == "opcode";

	if (is_for_device(action) && (key != "for" || action != "port_down"))
		return "acts at once on the whole device";
	if (is_of_a_qp && (action == "partition" || action == "reject" || action == "no_answer"))
		return "acts before any QP is known";
	if (action == "refuse" && (key == "opcode" || key == "peer"))
		return "acts on verbs";
	if (action == "partition" && key == "peer")
		return "has the peer as its value";
	return key == "share" && !takes_share_key(action) ? "has the share as its value" : nullptr;
}

// The parse_*() functions throw an Error whose text describes the valid values.
uint32_t parse_name(Names names, const std::string &word)
{
	if (!has(names, word))
		throw Error("one of " + join({names.begin(), names.end()}, ", "));
	return std::find(names.begin(), names.end(), word) - names.begin();
}

// An empty list is wrong, as an empty name is.
Strings items_of(const std::string &list)
{
	const Strings items = split(list, ", ");

	return items.empty() ? Strings{""} : items;
}

uint32_t parse_opcodes(const std::string &list)
{
	uint32_t bits = 0;

	for (const std::string &name : items_of(list))
		bits |= 1U << parse_name(opcodes, name);
	return bits;
}

uint32_t parse_verbs(const std::string &list)
{
	uint32_t bits = 0;

	for (const std::string &name : items_of(list))
		bits |= name == "modify_qp" ? transitions : 1U << parse_name(verbs, name);
	return bits;
}

std::string names_of(Names names, uint32_t bits)
{
	Strings chosen;

	for (size_t bit = 0; bit < names.size(); bit++)
		if (bits >> bit & 1)
			chosen.emplace_back(names[bit]);
	return join(chosen, ",");
}

uint32_t parse_errno(const std::string &word)
{
	std::vector<std::string_view> names;

	names.reserve(errors.size());
	for (const auto &[name, number] : errors)
		names.push_back(name);
	return errors.at(parse_name(names, word)).second;
}

std::string parse_peer(const std::string &word)
{
	const std::string ipv6 = word.find(':') == std::string::npos ? "::ffff:" + word : word;
	std::array<char, INET6_ADDRSTRLEN> text{};
	in6_addr gid{};

	if (inet_pton(AF_INET6, ipv6.c_str(), &gid) != 1 || IN6_IS_ADDR_UNSPECIFIED(&gid))
		throw Error("an IP address, such as 192.0.2.2");
	return inet_ntop(AF_INET6, &gid, text.data(), text.size());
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

uint32_t parse_life(const std::string &word)
{
	if (const auto time = to_quantity(word, {{"ms", 1}, {"s", 1e3}, {"min", 6e4}, {"h", 36e5}},
					  longest_life_ms))
		return *time;
	throw Error("a time from 1ms to 24h, such as 2s");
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
	if (action == "refuse") {
		rule.opcodes = parse_verbs(word);
		rule.value = ENOMEM;
	} else if (action == "partition") {
		rule.peer = parse_peer(word);
	} else if (action == "port_down" && word.find_first_of("0123456789.") == 0 &&
		   !word.ends_with('%')) {
		rule.lasts_ms = parse_life(word);
	} else if (has_status(action)) {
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
}

// Such a fault ends a QP or a program's set-up, and a test usually wants the next attempt to work.
bool fires_once(const Rule &rule)
{
	return (has_status(rule.action) || rule.action == "refuse" ||
		rule.action == "cq_overrun") &&
	       rule.share == Rule::all_shares && !rule.lasts_ms;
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
	} else if (key == "errno") {
		rule.value = rule.action == "refuse" ? parse_errno(word) : rule.value;
	} else if (key == "for") {
		rule.lasts_ms = parse_life(word);
	} else if (key == "peer") {
		rule.peer = parse_peer(word);
	} else if (key == "share") {
		rule.share = parse_share(word);
	} else {
		rule.opcodes = parse_opcodes(word);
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
	if (pairs.contains("errno") && !pairs.contains("refuse"))
		throw Error("errno is only for refuse");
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
	{"for", &Rule::lasts_ms},
	{"qpn", &Rule::qpn},
	{"pid", &Rule::pid},
	{"opcodes", &Rule::opcodes},
	{"value", &Rule::value},
	{"seen", &Rule::seen},
	{"fired", &Rule::fired},
});

std::string share_word(uint32_t share)
{
	if (share == Rule::all_shares)
		return "on";
	return fmt::format("{:g}%", 100.0 * share / Rule::all_shares);
}

std::string peer_word(const std::string &gid)
{
	const bool is_ipv4 = gid.starts_with("::ffff:") && gid.find('.') != std::string::npos;

	return is_ipv4 ? gid.substr(gid.rfind(':') + 1) : gid;
}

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
			if (const char *cause = why_not(action, key))
				throw Error(
					fmt::format("{} {}, and takes no {}", action, cause, key));
			set_or_explain(rule, key, word, set_modifier);
		}
		if (!pairs.contains("count") && !pairs.contains("nth"))
			rule.count = fires_once(rule);
		if (action == "refuse" && rule.qpn && (rule.opcodes & ~transitions))
			throw Error("only a QP's transitions can be refused by qpn");
	}
	if (rules.empty())
		throw Error("a rule needs a fault: " + join({faults.begin(), faults.end()}, ", "));
	return rules;
}

Strings rule_words(const Rule &rule)
{
	const std::string share = share_word(rule.share);
	const std::string peer = peer_word(rule.peer);
	Strings words{rule.action + "="};

	if (has_status(rule.action) && rule.value < statuses.size())
		words[0] += statuses[rule.value];
	else if (rule.action == "refuse")
		words[0] += names_of(verbs, rule.opcodes);
	else
		words[0] += rule.action == "partition" ? peer : share;
	if (rule.lasts_ms)
		words.push_back(fmt::format("for={}ms", rule.lasts_ms));
	if (is_for_device(rule.action))
		return words;

	if (takes_share_key(rule.action) && rule.share != Rule::all_shares)
		words.push_back("share=" + share);
	for (const auto &[name, number] : errors)
		if (rule.action == "refuse" && number == rule.value)
			words.push_back(fmt::format("errno={}", name));
	if (waits(rule.action))
		words.push_back(fmt::format("by={}us", rule.value));
	if (rule.opcodes && rule.action != "refuse")
		words.push_back("opcode=" + names_of(opcodes, rule.opcodes));
	if (rule.peer != Rule::any_peer && rule.action != "partition")
		words.push_back("peer=" + peer);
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
	return line + " peer=" + rule.peer;
}

Rule parse_kernel_line(const std::string &line)
{
	Rule rule;

	rule.action = line.substr(0, line.find(' '));
	for (const std::string &word : split(line, " ")) {
		if (word.starts_with("peer="))
			rule.peer = word.substr(word.find('=') + 1);
		for (const auto &[key, field] : kernel_fields)
			if (word.starts_with(std::string(key) + "="))
				rule.*field = to_number(word.substr(key.size() + 1)).value_or(0);
	}
	return rule;
}

} // namespace rovectl
