// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "commands/apply.hpp"

#include <algorithm>

#include "commands/netdev_qos.hpp"
#include "commands/plan.hpp"
#include "commands/udev_rules.hpp"

namespace rovectl
{
namespace
{

class Applier
{
public:
	Applier(Transaction &transaction, const ConfigFile &file, const ApplyOptions &options)
	    : transaction_(transaction), file_(file), options_(options), plan_(file, netdevs_),
	      chosen_(netdevs_.find(options.only.substr(options.only.rfind('/') + 1)))
	{
		result.dry_run = options.dry_run;
		result.errors = plan_.mistakes;
		// The order of the outcomes is part of the JSON that scripts read.
		std::stable_partition(
			plan_.devices.begin(), plan_.devices.end(),
			[](const PlannedDevice &each) { return each.config.find("name"); });
	}

	void remove_unplanned();
	void set_up_planned();

	Outcomes result;

private:
	bool is_chosen(const Netdev *netdev) const
	{
		return options_.only.empty() || (netdev && netdev == chosen_);
	}

	bool attempt(const std::function<void()> &steps);
	bool reserve_name(const PlannedDevice &planned);
	void set_up(const PlannedDevice &planned, Outcome &outcome);
	std::string forcing_command() const;

	Transaction &transaction_;
	const ConfigFile &file_;
	const ApplyOptions &options_;
	const Netdevs netdevs_;
	Plan plan_;
	const Netdev *chosen_;
	Names names_;
};

// Returns whether the steps have succeeded. If not, they are undone and their error is kept.
bool Applier::attempt(const std::function<void()> &steps)
{
	const Names before = names_;

	try {
		steps();
		transaction_.commit();
		return true;
	} catch (const Error &error) {
		if (error.code == EINTR)
			throw;
		transaction_.roll_back();
		names_ = before;
		result.errors.push_back(error);
		return false;
	}
}

std::string Applier::forcing_command() const
{
	return "rovectl apply --force" +
	       (file_.path == default_config_path ? "" : " " + quote(file_.path)) +
	       (options_.keep ? " --keep" : "") +
	       (chosen_ ? " --netdev " + quote(chosen_->name) : "");
}

void Applier::remove_unplanned()
{
	// A netdev may still have QoS settings for a device that went with the module.
	std::vector<int> indexes = netdevs_with_qos_claims();

	for (const Device &device : local_rove_devices())
		if (const Netdev *netdev = netdevs_.find(device.netdev))
			indexes.push_back(netdev->index);
	for (const Netdev &netdev : netdevs_.all) {
		Outcome outcome{"", netdev.name, {}, {}, {}};
		const auto remove = [&] {
			remove_device(transaction_, outcome.changes, netdev,
				      options_.force ? "" : forcing_command());
			names_.release(netdev.name);
		};

		if (!std::count(indexes.begin(), indexes.end(), netdev.index) ||
		    !is_chosen(&netdev) || plan_.find(netdev.name))
			continue;
		// The mistake may be all that keeps this netdev from having a section.
		if (!plan_.mistakes.empty() ||
		    std::count(plan_.misspelt.begin(), plan_.misspelt.end(), netdev.name))
			outcome.notes = {quote(netdev.name) +
					 " has no section, but keeps its device "
					 "while the file may have a mistake"};
		else if (!attempt(remove))
			continue;
		result.all.push_back(outcome);
	}
}

// Also for a netdev that has yet to appear, so that no other device takes the name that it needs.
// Several such netdevs may be alternatives, and so may ask for the same name.
bool Applier::reserve_name(const PlannedDevice &planned)
{
	try {
		if (planned.netdev)
			names_.reserve(planned.name(), planned.netdev->name);
		else
			names_.avoid(planned.name());
		return true;
	} catch (const Error &error) {
		if (is_chosen(planned.netdev))
			result.errors.emplace_back(planned.config.origin + error.what());
		return false;
	}
}

void Applier::set_up(const PlannedDevice &planned, Outcome &outcome)
{
	DeviceSetup setup(transaction_, names_, planned.config, *planned.netdev);

	setup.outcome.changes = outcome.changes;
	setup.forget_earlier_settings(options_.force ? "" : forcing_command());
	setup.ensure_device(planned.automatic_name);
	setup.apply_config();
	outcome = setup.outcome;
}

void Applier::set_up_planned()
{
	std::vector<Outcome> outcomes(plan_.devices.size());
	std::vector<size_t> ready;

	for (size_t i = 0; i < outcomes.size(); i++) {
		const PlannedDevice &planned = plan_.devices[i];
		const auto device = planned.netdev ? device_on(planned.netdev->name) : std::nullopt;

		// Without a broken section's settings, a device that works would be made worse.
		if (!planned.has_sound_section || (planned.has_broken_section && device) ||
		    !reserve_name(planned) || !is_chosen(planned.netdev))
			continue;
		if (planned.netdev)
			ready.push_back(i);
		else
			outcomes[i] = {"", planned.config.netdev, {}, {}, {absence_of(planned)}};
	}
	for (const size_t i : ready)
		if (const auto device = device_on(plan_.devices[i].netdev->name))
			attempt([&] {
				names_.make_way(transaction_, *device, plan_.devices[i].name(),
						outcomes[i].changes);
				// The rename stays, and is reported, if a later step fails.
				if (!outcomes[i].changes.empty())
					outcomes[i].netdev = device->netdev;
			});
	for (const size_t i : ready)
		attempt([&] { set_up(plan_.devices[i], outcomes[i]); });
	std::erase_if(outcomes, [](const Outcome &outcome) { return outcome.netdev.empty(); });
	result.all.insert(result.all.begin(), outcomes.begin(), outcomes.end());
}

} // namespace

Outcomes run_apply(const std::string &path, const ApplyOptions &options)
{
	Transaction transaction(options.dry_run);
	const ConfigFile file = read_config(path);

	// Write the rules before listing the netdevs, so that no netdev can appear unseen in
	// between.
	write_udev_rules(transaction, file);
	transaction.commit();

	Applier applier(transaction, file, options);

	if (!options.keep)
		applier.remove_unplanned();
	applier.set_up_planned();
	return applier.result;
}

} // namespace rovectl
