// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Creates the device of one netdev and brings it in line with a configuration.
#pragma once

#include "commands/names.hpp"
#include "commands/settings.hpp"
#include "commands/transaction.hpp"

namespace rovectl
{

// What a command did to one netdev's device or, in a dry run, would do.
struct Outcome {
	std::string device; // empty if there is none
	std::string netdev;
	std::optional<Gid> gid;
	std::vector<Change> changes;
	Strings notes;
};

struct Outcomes {
	std::vector<Outcome> all;
	bool dry_run = false;
	std::vector<Error> errors{}; // of the netdevs that "apply" has had to pass over
};

// Deletes a netdev's device, if it has one, and restores the netdev's QoS settings. Throws if the
// device is in use, unless `forcing_command`, which would override that, is empty.
void remove_device(Transaction &transaction, std::vector<Change> &changes, const Netdev &netdev,
		   const std::string &forcing_command);

// Every change goes through the transaction, which undoes it if a later step throws.
class DeviceSetup
{
public:
	DeviceSetup(Transaction &transaction, Names &names, DeviceConfig config, Netdev netdev);

	// Has whatever the configuration does not give go back to what a new device has. If that
	// takes a new device, the present one is removed, as by remove_device().
	void forget_earlier_settings(const std::string &forcing_command);
	// Loads the modules and adds a device, unless the netdev has one. If the configuration has
	// no name, the device gets `preferred_name`, unless that is empty or taken.
	void ensure_device(const std::string &preferred_name = "");
	// Applies the name and the other settings, and then the QoS settings of the netdevs.
	void apply_config();
	// Waits for an active port and a GID to send from, and throws if the time runs out.
	void wait_until_usable(unsigned timeout_s);

	Outcome outcome;

private:
	void check_netdev();
	void check_versions() const;
	void load_modules();
	bool add_device(const std::string &name);
	void try_name(const std::string &name);
	void apply_name(const std::string &name);
	void apply_setting(const Setting &setting);
	void apply_qos(unsigned dscp, unsigned priority);
	std::string planned_value(const std::string &file) const;
	Strings planned_priorities() const;

	Transaction &transaction_;
	Names &names_;
	DeviceConfig config_;
	Netdev netdev_;
	bool starts_afresh_ = false;
	std::optional<Device> device_; // stays empty in a dry run, if there was none before
};

} // namespace rovectl
