// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "commands/setup.hpp"

#include "commands/plan.hpp"
#include "commands/udev_rules.hpp"

namespace rovectl
{
namespace
{

const Netdev &netdev_of(const std::string &name, const Netdevs &netdevs)
{
	const Device device = get_device(name);

	if (!device.in_this_netns)
		throw Error(quote(name) + " belongs to another network namespace; change it there");
	return netdevs.get(device.netdev);
}

// The file with a section for the netdev that has these settings. The section also gets the name
// of a device that exists, unless that is the name that it would have after a boot anyway.
ConfigFile edit_config(const ConfigFile &file, const Netdevs &netdevs, DeviceConfig given)
{
	const auto device = device_on(given.netdev);
	const Plan before(file, netdevs);
	const PlannedDevice *planned = before.find(given.netdev);
	const Section *section = planned ? planned->section : nullptr;

	// A mistaken heading may be this netdev's, and would then be left beside a second section.
	if (!before.mistakes.empty() && (!section || planned->has_broken_section))
		throw Error(before.mistakes.front());

	ConfigFile edited = with_settings(file, section, given);

	if (!device || given.find("name") ||
	    Plan(edited, netdevs).find(given.netdev)->name() == device->name)
		return edited;
	given.add("name", device->name);
	return with_settings(file, section, given);
}

// Whether "apply" would change the device, which then has settings that the file does not give.
bool differs_from(const PlannedDevice &planned)
{
	Transaction trial(true);
	Names names;
	DeviceSetup setup(trial, names, planned.config, *planned.netdev);

	setup.forget_earlier_settings("");
	setup.ensure_device(planned.automatic_name);
	setup.apply_config();
	return !setup.outcome.changes.empty();
}

Outcome bring_up(Transaction &transaction, const DeviceConfig &config, const Netdev &netdev,
		 const UpOptions &options, const std::string &preferred_name = "")
{
	Names names;
	DeviceSetup setup(transaction, names, config, netdev);

	setup.ensure_device(preferred_name);
	setup.apply_config();
	if (options.timeout_s && !options.dry_run)
		setup.wait_until_usable(*options.timeout_s);
	return setup.outcome;
}

// A new device gets all that the file has for it, as it would at a boot. One that exists gets only
// what is given now.
Outcome bring_up_and_persist(Transaction &transaction, const DeviceConfig &given,
			     const Netdevs &netdevs, const UpOptions &options)
{
	const std::string &path = options.persist_to;
	const Netdev &netdev = netdevs.get(given.netdev);
	const ConfigFile file = exists(path) ? read_config(path) : parse_config(path, "");
	const ConfigFile edited = edit_config(file, netdevs, given);
	const Plan plan(edited, netdevs);
	const PlannedDevice &planned = *plan.find(netdev.name);
	const bool is_new = !device_on(netdev.name);
	Outcome outcome = bring_up(transaction, is_new ? planned.config : given, netdev, options,
				   is_new ? planned.automatic_name : "");

	if (!is_new && !options.dry_run && differs_from(planned))
		outcome.notes.push_back("the device has settings that the file does not give, and "
					"that \"rovectl apply --dry-run\" lists");
	if (edited.lines != file.lines) {
		transaction.perform([&] { replace_file(path, join(edited.lines, "")); },
				    [=] { replace_file(path, join(file.lines, "")); });
		outcome.changes.push_back(
			{"section in " + path, std::nullopt, "[" + netdev.name + "]"});
	}
	write_udev_rules(transaction, edited);
	return outcome;
}

} // namespace

Outcome run_up(DeviceConfig config, const UpOptions &options)
{
	Transaction transaction(options.dry_run);
	const Netdevs netdevs;
	const Netdev &netdev = netdevs.get(config.netdev);

	config.netdev = netdev.name;

	Outcome outcome = options.persist_to.empty() ?
				  bring_up(transaction, config, netdev, options) :
				  bring_up_and_persist(transaction, config, netdevs, options);

	transaction.commit();
	return outcome;
}

Outcome run_set(const std::string &name, DeviceConfig config, bool dry_run)
{
	Transaction transaction(dry_run);
	const Netdevs netdevs;
	Names names;
	DeviceSetup setup(transaction, names, std::move(config), netdev_of(name, netdevs));

	setup.apply_config();
	transaction.commit();
	return setup.outcome;
}

Outcome run_down(const std::string &name, bool force, bool dry_run)
{
	Transaction transaction(dry_run);
	const Netdevs netdevs;
	const Netdev *named = netdevs.find(name);
	const Netdev &netdev = named ? *named : netdev_of(name, netdevs);
	Outcome outcome{"", netdev.name, {}, {}, {}};

	remove_device(transaction, outcome.changes, netdev,
		      force ? "" : "rovectl down --force " + quote(netdev.name));
	transaction.commit();
	return outcome;
}

} // namespace rovectl
