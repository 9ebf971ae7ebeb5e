// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The input is the words of "rovectl inject", each ended by a space.
#include <cassert>

#include "commands/rule.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char *bytes, size_t size)
{
	using namespace rovectl;
	std::vector<Rule> rules;

	try {
		rules = parse_rules(split({bytes, size}, " "));
	} catch (const Error &) {
		return 0;
	}
	for (const Rule &rule : rules) {
		assert(rule.share >= 1 && rule.share <= Rule::all_shares);
		assert(parse_kernel_line(kernel_line(rule)) == rule);
		assert(parse_rules(rule_words(rule)) == std::vector{rule});
	}
	return 0;
}
