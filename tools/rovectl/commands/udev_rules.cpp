// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "commands/udev_rules.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include <spawn.h>
#include <sys/wait.h>

namespace rovectl
{
namespace
{

constexpr const char *rules_path = "/run/udev/rules.d/90-rove-netdevs.rules";

// A udev pattern that matches all that the heading does, in any letter case. It matches more where
// the heading has a set of characters, or one that means something to udev.
std::string udev_pattern(const std::string &heading)
{
	std::string pattern;

	for (size_t at = 0; at < heading.size(); at++) {
		const unsigned char letter = heading[at];

		if (letter < 0x80 && std::isalpha(letter))
			pattern += fmt::format("[{:c}{:c}]", std::tolower(letter),
					       std::toupper(letter));
		else if (std::isdigit(letter) || std::string_view("*?.-_").find(heading[at]) <= 4)
			pattern += heading[at];
		else
			pattern += '*';
		if (letter == '[')
			at = std::min(heading.rfind(']'), heading.size());
	}
	return pattern;
}

std::string rules_for(const ConfigFile &file)
{
	std::string rules =
		"# \"rovectl apply\" has made this from the headings of " + file.path + ".\n";

	// udev gives a NIC its alternative names from these properties.
	for (const Section &section : file.sections)
		for (const std::string key :
		     {"KERNEL", "ENV{ID_NET_NAME_ONBOARD}", "ENV{ID_NET_NAME_SLOT}",
		      "ENV{ID_NET_NAME_PATH}", "ENV{ID_NET_NAME_MAC}"})
			if (!section.config.netdev.empty() &&
			    (key == "KERNEL" || !section.is_glob()))
				rules += fmt::format(
					R"(ACTION=="add|move", SUBSYSTEM=="net", {}=="{}", )"
					R"(TAG+="systemd", ENV{{SYSTEMD_WANTS}}+="rove@.service"{})",
					key, udev_pattern(section.config.netdev), '\n');
	return rules;
}

// By itself, udevd looks for new rules only every few seconds.
void reload_udev()
{
	std::array<const char *, 4> words{"udevadm", "control", "--reload", nullptr};
	pid_t child = 0;

	if (!posix_spawnp(&child, words[0], nullptr, nullptr, const_cast<char **>(words.data()),
			  environ))
		waitpid(child, nullptr, 0);
}

} // namespace

void write_udev_rules(Transaction &transaction, const ConfigFile &file)
{
	const std::string rules = rules_for(file);
	std::error_code unknown;

	if (!exists("/run/udev/control") || read_file(rules_path) == rules ||
	    !std::filesystem::equivalent(file.path, default_config_path, unknown) ||
	    !std::filesystem::equivalent("/proc/self/ns/net", "/proc/1/ns/net", unknown))
		return;
	// A rollback leaves the rules in place. They only start rove@.service, which reads
	// rove.conf for itself.
	transaction.perform(
		[&] {
			replace_file(rules_path, rules);
			reload_udev();
		},
		[] {});
}

} // namespace rovectl
