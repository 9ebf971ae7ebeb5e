// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "commands/inject.hpp"

#include <csignal>

#include "host/state.hpp"

namespace rovectl
{
namespace
{

constexpr size_t max_rules = 16;

std::vector<Rule> read_rules(const Device &device)
{
	const auto text = read_file(device.file("inject"));
	std::vector<Rule> rules;

	if (!text)
		throw os_error("cannot read the rules of " + device.name, errno);
	for (const std::string &line : split(*text, "\n"))
		rules.push_back(parse_kernel_line(line));
	return rules;
}

} // namespace

DeviceRules run_inject(const Device &device, const Strings &words, bool clear)
{
	const std::vector<Rule> added = words.empty() ? std::vector<Rule>() : parse_rules(words);
	const Descriptor lock = lock_changes();
	const size_t present = read_rules(device).size();

	// Check first for whatever the kernel could refuse, so that a bad command changes nothing.
	if ((clear ? 0 : present) + added.size() > max_rules)
		throw Error(fmt::format("a device can have only {} rules", max_rules),
			    "rovectl inject " + quote(device.name) + " --clear");
	for (const Rule &rule : added)
		if (rule.pid && kill(static_cast<pid_t>(rule.pid), 0) && errno == ESRCH)
			throw Error(fmt::format("there is no process {}", rule.pid));

	if (clear)
		write_value(device.file("inject"), "clear");
	for (const Rule &rule : added)
		write_value(device.file("inject"), kernel_line(rule));
	return {device.name, read_rules(device)};
}

} // namespace rovectl
