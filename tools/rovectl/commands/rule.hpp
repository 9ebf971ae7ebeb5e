// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A rule of "rovectl inject", as users type it and as the kernel takes it.
#pragma once

#include "base.hpp"

namespace rovectl
{

struct Rule {
	static constexpr uint32_t all_shares = 1000000;
	static constexpr const char *any_peer = "::";

	std::string action;
	uint32_t share = all_shares;
	uint32_t after = 0;
	uint32_t count = 0; // 0 for no limit
	uint32_t seed = 1;
	uint32_t lasts_ms = 0;	     // 0 for no limit
	std::string peer = any_peer; // as a GID, into which IPv4 is mapped
	uint32_t qpn = 0;
	uint32_t pid = 0;
	uint32_t opcodes = 0; // a bit for each opcode, or for each verb that is refused
	uint32_t value = 0;   // microseconds, an ibv_wc_status or an errno
	uint32_t seen = 0;
	uint32_t fired = 0;

	bool operator==(const Rule &) const = default;
};

// Takes KEY=VALUE words, which give a rule for each fault among them. Throws if any is wrong.
std::vector<Rule> parse_rules(const Strings &words);
// Words from which parse_rules() makes this rule again.
Strings rule_words(const Rule &rule);
std::string kernel_line(const Rule &rule);
Rule parse_kernel_line(const std::string &line);

} // namespace rovectl
