// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The only file that includes CLI11, which is slow to compile.
#include "options.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <rove/version.h>

namespace rovectl
{
namespace
{

constexpr int usage_status = 2;

struct Flag {
	const char *key;
	const char *type;
	const char *help;
};

constexpr auto setting_flags = std::to_array<Flag>({
	{"name", "NAME", "The device's name [the first free one of rove0, rove1, ...]"},
	{"trust", "dscp|pcp", "What gives a packet its priority [lossless: dscp]"},
	{"traffic-class", "0-255", "The traffic class [lossless: 106]"},
	{"dscp", "0-63", "The same, as a DSCP [lossless: 26]"},
	{"priority", "0-7", "The priority of that DSCP [lossless: DSCP / 8]"},
	{"cm-traffic-class", "0-255", "The traffic class of rdma_cm [lossless: the device's]"},
	{"dcqcn", "on|off", "Congestion control [lossless: on]"},
	{"cnp-dscp", "0-63", "The DSCP of congestion notifications [lossless: 48]"},
	{"cnp-priority", "0-7", "Their priority [lossless: 6]"},
	{"pfc", "LIST|none", "The priorities that have PFC [lossless: the one above as well]"},
});

CLI::App &add_command(CLI::App &app, Options &options, const char *name, const char *help)
{
	CLI::App &command = *app.add_subcommand(name, help);

	command.add_flag("-j,--json", options.json, "Print JSON");
	return command;
}

CLI::App &add_changing_command(CLI::App &app, Options &options, const char *name, const char *help)
{
	CLI::App &command = add_command(app, options, name, help);

	command.add_flag("-n,--dry-run", options.dry_run, "List the changes, and make none");
	return command;
}

CLI::App &add_reading_command(CLI::App &app, Options &options, const char *name, const char *help)
{
	CLI::App &command = add_command(app, options, name, help);

	command.add_option("DEVICE", options.subject, "A device or its netdev [all]");
	return command;
}

void add_up(CLI::App &app, Options &options)
{
	CLI::App &up = add_changing_command(app, options, "up", "Give a netdev a device");

	up.add_option("NETDEV", options.subject, "Such as eth0")->required();
	up.add_option("SETTINGS", options.settings, "KEY=VALUE, for any key of rove.conf(5)");
	up.add_flag_callback(
		"--lossless", [&] { options.settings.emplace_back("lossless=on"); },
		"Apply the usual settings for a network with PFC and ECN");
	for (const Flag &flag : setting_flags)
		up.add_option_function<std::string>(
			  std::string("--") + flag.key,
			  [&](const std::string &value) {
				  options.settings.push_back(flag.key + ("=" + value));
			  },
			  flag.help)
			->type_name(flag.type);
	up.add_option("--timeout", options.timeout_s,
		      "Seconds to wait for a link and an address [15]");
	up.add_flag("--no-wait", options.no_wait, "Keep the device even if it is not usable yet");
	up.add_option("-c,--config", options.config,
		      "The file for --persist [" + options.config + "]")
		->type_name("FILE")
		->needs(up.add_flag("--persist", options.persist,
				    "Write the netdev's section into rove.conf too"));
}

void add_why(CLI::App &app, Options &options)
{
	CLI::App &why = add_reading_command(app, options, "why",
					    "Say why requests, verbs and packets have failed");
	CLI::Option *follow = why.add_flag("-f,--follow", options.follow, "Go on as more fail");

	why.add_option("--pid", options.pid, "Only this process's records")
		->type_name("PID")
		->check(CLI::Range(1, INT32_MAX).description(""));
	why.add_flag("--check", options.check, "Only what strict has found; exit with 1 if any")
		->excludes(follow);
	why.add_flag("--clear", options.clear, "Remove the records");
	why.add_flag("-a,--all", options.all, "Also the refusals of a probe for a limit");
}

void add_commands(CLI::App &app, Options &options)
{
	add_up(app, options);

	CLI::App &down = add_changing_command(app, options, "down", "Undo what up did");

	down.add_option("NETDEV", options.subject, "A netdev or its device")->required();
	down.add_flag("--force", options.force, "Even if that cuts off the device's users");

	CLI::App &set = add_changing_command(app, options, "set", "Change a device's settings");

	set.add_option("DEVICE", options.subject, "A device or its netdev")->required();
	set.add_option("SETTINGS", options.settings, "KEY=VALUE, for any key of rove.conf(5)")
		->required();

	CLI::App &apply = add_changing_command(app, options, "apply",
					       "Make the host what rove.conf describes");

	apply.add_option("FILE,-c,--config", options.config, "[" + options.config + "]");
	apply.add_option("--netdev", options.subject, "Only this netdev's section");
	apply.add_flag("--keep", options.keep, "Leave the devices that have no section");
	apply.add_flag("--force", options.force, "Delete a device even if it is in use");

	add_reading_command(app, options, "show", "Show devices and their settings")
		.add_flag("-a,--all", options.all, "Every setting");
	add_reading_command(app, options, "gids", "List GIDs");
	add_reading_command(app, options, "qps", "List queue pairs");

	CLI::App &counters = add_reading_command(app, options, "counters", "Show counters");
	CLI::Option *watch = counters.add_flag("-w,--watch", options.watch, "Show live rates");

	counters.add_flag("-a,--all", options.all, "Also those that are 0");
	counters.add_flag("--clear", options.clear, "Count from 0 again");
	counters.add_option("--interval", options.interval_s, "Seconds between readings [1]")
		->needs(watch);
	counters.add_option("--count", options.count, "Stop after so many readings")->needs(watch);

	add_why(app, options);

	CLI::App &inject = add_command(app, options, "inject", "Cause faults, or list the rules");

	inject.add_option("DEVICE", options.subject, "A device or its netdev")->required();
	inject.add_option("RULE", options.settings,
			  "KEY=VALUE, such as drop=5% seed=1, refuse=reg_mr nth=3 or port_down=2s");
	inject.add_flag("--clear", options.clear, "Remove every rule first");

	add_command(app, options, "doctor", "Find out why RDMA does not work")
		.add_option("PEER", options.subject, "A host to check the path to");
	app.add_subcommand("exporter", "Serve Prometheus metrics")
		->add_option("--listen", options.listen, "ADDRESS:PORT [" + options.listen + "]");
}

} // namespace

std::optional<int> parse_options(int argc, char **argv, Options &options)
{
	CLI::App app("Sets up, shows and checks rove's software RoCEv2 devices.", "rovectl");

	app.set_version_flag("-V,--version", "rovectl " ROVE_VERSION);
	app.add_flag("-j,--json", options.json, "Print JSON");
	app.require_subcommand(0, 1);
	add_commands(app, options);
	try {
		app.parse(argc, argv);
	} catch (const CLI::ParseError &error) {
		return app.exit(error) ? usage_status : 0;
	}
	if (app.get_subcommands().empty()) {
		std::fputs(app.help().c_str(), stderr);
		return usage_status;
	}
	options.command = app.get_subcommands().front()->get_name();
	return std::nullopt;
}

} // namespace rovectl
