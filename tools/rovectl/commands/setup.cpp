// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "commands/setup.hpp"

#include <algorithm>

#include "commands/netdev_qos.hpp"
#include "commands/status.hpp"
#include "host/rdma_cm.hpp"

namespace rovectl
{
namespace
{

// Finds the netdev of a section, accepting [ETH0] for eth0. Netdev names are case-sensitive, so an
// exact match wins, and several inexact ones are an error.
const Netdev *find_ignoring_case(const Netdevs &netdevs, const DeviceConfig &config)
{
	const Netdev *found = nullptr;

	if (const Netdev *exact = netdevs.find(config.netdev))
		return exact;
	for (const Netdev &netdev : netdevs.all) {
		if (lower(netdev.name) != lower(config.netdev))
			continue;
		if (found)
			throw Error(fmt::format("{}{} could be {} or {}", config.origin,
						quote(config.netdev), quote(found->name),
						quote(netdev.name)));
		found = &netdev;
	}
	return found;
}

const Netdev &netdev_of(const std::string &name, const Netdevs &netdevs)
{
	const Device device = get_device(name);

	if (!device.in_this_netns)
		throw Error(quote(name) + " belongs to another network namespace; change it there");
	return netdevs.get(device.netdev);
}

// Also for a netdev that has yet to appear, so that no automatic name takes the one that it needs.
// Several such netdevs may be alternatives, and so may ask for the same name.
void reserve_name(Names &names, const DeviceConfig &config, const Netdev *netdev)
{
	const Setting *name = config.find("name");

	try {
		if (name && netdev)
			names.reserve(name->value, netdev->name);
		else if (name)
			names.avoid(name->value);
	} catch (const Error &error) {
		throw Error(config.origin + error.what());
	}
}

} // namespace

Outcome run_up(DeviceConfig config, std::optional<unsigned> timeout_s, bool dry_run)
{
	Transaction transaction(dry_run);
	const Netdev netdev = Netdevs().get(config.netdev);
	Names names;
	DeviceSetup setup(transaction, names, std::move(config), netdev);

	setup.ensure_device();
	setup.apply_config();
	if (timeout_s && !dry_run)
		setup.wait_until_usable(*timeout_s);
	transaction.commit();
	return setup.outcome;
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

Outcome run_down(const std::string &name, bool dry_run)
{
	Transaction transaction(dry_run);
	const Netdevs netdevs;
	const Netdev *named = netdevs.find(name);
	const Netdev &netdev = named ? *named : netdev_of(name, netdevs);
	Outcome outcome{"", netdev.name, {}, {}, {}};

	restore_netdev_qos(transaction, outcome.changes, netdev);
	// Deleting the device cannot be undone, so it comes last, after a check for Ctrl-C.
	if (const auto device = device_on(netdev.name)) {
		transaction.sleep_interruptible(0);
		transaction.perform(
			[&] {
				delete_link(*device);
				remove_cm_folder(*device);
				remove_counter_baseline(*device);
			},
			[] {});
		outcome.changes.push_back({"device on " + netdev.name, device->name, std::nullopt});
	}
	transaction.commit();
	return outcome;
}

std::vector<Outcome> run_apply(std::vector<DeviceConfig> sections, const std::string &only,
			       bool dry_run)
{
	Transaction transaction(dry_run);
	const Netdevs netdevs;
	const Netdev *chosen = netdevs.find(only.substr(only.rfind('/') + 1));
	std::vector<const Netdev *> found;
	std::vector<Outcome> outcomes(sections.size());
	Names names;

	// The order of the outcomes is part of the JSON that scripts read.
	std::stable_partition(sections.begin(), sections.end(), [](const DeviceConfig &config) {
		return config.find("name") != nullptr;
	});
	for (const DeviceConfig &config : sections) {
		const Netdev *netdev = find_ignoring_case(netdevs, config);

		if (netdev && std::count(found.begin(), found.end(), netdev))
			throw Error(config.origin + quote(netdev->name) + " has a section already");
		found.push_back(netdev);
		reserve_name(names, config, netdev);
	}
	for (size_t i = 0; i < sections.size() && only.empty(); i++)
		if (const auto device = found[i] ? device_on(found[i]->name) : std::nullopt)
			names.make_way(transaction, *device, outcomes[i].changes);

	for (size_t i = 0; i < sections.size(); i++) {
		if (!only.empty() && (!chosen || found[i] != chosen))
			continue;
		if (!found[i]) {
			outcomes[i].netdev = sections[i].netdev;
			outcomes[i].notes = {quote(sections[i].netdev) + " does not exist yet"};
			continue;
		}

		DeviceSetup setup(transaction, names, sections[i], *found[i]);

		setup.outcome.changes = outcomes[i].changes;
		setup.ensure_device();
		setup.apply_config();
		outcomes[i] = setup.outcome;
	}
	std::erase_if(outcomes, [](const Outcome &outcome) { return outcome.netdev.empty(); });
	transaction.commit();
	return outcomes;
}

} // namespace rovectl
