// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "commands/device_setup.hpp"

#include <net/if_arp.h>

#include "commands/netdev_qos.hpp"
#include "commands/status.hpp"
#include "host/modules.hpp"
#include "host/obstacles.hpp"
#include "host/rdma_cm.hpp"

namespace rovectl
{
namespace
{

constexpr unsigned max_device_number = 4096;
constexpr int poll_ms = 50;

// Puts the "FILE:LINE: " of the setting that caused an error in front of its message.
Error with_origin(const std::string &origin, const Error &error)
{
	return Error(origin + error.what(), error.fix);
}

// rdma-core's udev rule renames a new device that has a PCI parent. This waits until udev has dealt
// with the device, so that the caller can restore the name that was asked for.
void wait_for_udev(const std::string &device)
{
	constexpr int step_us = 20000, steps = 1500;
	const std::string parent = "/sys/class/infiniband/" + device + "/device";
	// udevd writes a device's record after running its rules, and /run/udev/queue exists while
	// it has events left to handle.
	const auto is_done = [&] {
		return exists("/run/udev/data/+infiniband:" + device) && !exists("/run/udev/queue");
	};

	if (!exists("/run/udev/control") || !exists("/lib/udev/rdma_rename"))
		return;
	for (int step = 0; step < steps && exists(parent) && !is_done(); step++)
		usleep(step_us);
}

bool is_initial(const Setting &setting)
{
	DeviceConfig initial;

	initial.add_defaults();
	return initial.find(setting.key)->value == setting.value;
}

void refuse_if_in_use(const Device &device, const std::string &forcing_command)
{
	if (const Strings users = list_users(device); !users.empty())
		throw Error(fmt::format("deleting {} would cut off {}", quote(device.name),
					join(users, ", ")),
			    forcing_command);
}

} // namespace

void remove_device(Transaction &transaction, std::vector<Change> &changes, const Netdev &netdev,
		   const std::string &forcing_command)
{
	const auto device = device_on(netdev.name);

	if (device && !forcing_command.empty())
		refuse_if_in_use(*device, forcing_command);
	restore_netdev_qos(transaction, changes, netdev);
	if (!device)
		return;
	// Deleting the device cannot be undone, so it comes last, after a check for Ctrl-C.
	transaction.sleep_interruptible(0);
	transaction.perform(
		[&] {
			delete_link(*device);
			remove_cm_folder(*device);
			remove_counter_baseline(*device);
		},
		[] {});
	changes.push_back({"device on " + netdev.name, device->name, std::nullopt});
}

DeviceSetup::DeviceSetup(Transaction &transaction, Names &names, DeviceConfig config, Netdev netdev)
    : transaction_(transaction), names_(names), config_(std::move(config)),
      netdev_(std::move(netdev)), device_(device_on(netdev_.name))
{
	config_.expand_presets();
	if (device_ && config_.number("lossless") == 0U)
		config_.undo_lossless(read_setting(*device_, "traffic_class").value_or(""),
				      read_setting(*device_, "cm_traffic_class").value_or(""),
				      read_setting(*device_, "congestion_control").value_or(""));
	outcome.netdev = netdev_.name;
	outcome.device = device_ ? device_->name : "";
}

void DeviceSetup::forget_earlier_settings(const std::string &forcing_command)
{
	starts_afresh_ = true;
	config_.add_defaults();
	check_versions();
	if (device_ && read_setting(*device_, "roce_v1") != planned_value("roce_v1")) {
		remove_device(transaction_, outcome.changes, netdev_, forcing_command);
		names_.release(netdev_.name);
		device_.reset();
		outcome.device.clear();
	}
	if (!device_ || read_value(device_->file("inject")).value_or("").empty())
		return;
	transaction_.perform([&] { write_value(device_->file("inject"), "clear"); }, [] {});
	outcome.changes.push_back({device_->name + " injected faults", "rules", std::nullopt});
}

void DeviceSetup::check_netdev()
{
	const std::string name = quote(netdev_.name);
	const Netdevs netdevs;

	if (netdev_.type == ARPHRD_LOOPBACK || netdev_.type == ARPHRD_NONE)
		outcome.notes.push_back(name + " is not Ethernet, so only plain verbs work on it: "
					       "the kernel's rdma_cm, which rping and storage use, "
					       "takes no other kind");
	else if (netdev_.type != ARPHRD_ETHER)
		throw Error(
			fmt::format("{} cannot carry RoCE: it is not an Ethernet, loopback, tun "
				    "or WireGuard device (its link type is {})",
				    name, netdev_.type));
	if (const Netdev *master = netdevs.find(netdev_.master);
	    master && (master->kind == "bond" || master->kind == "bridge"))
		outcome.notes.push_back(fmt::format(
			"{} is a port of the {} {}, which is the better place for a device", name,
			master->kind, quote(master->name)));
	if (const auto conflict = device_conflict(netdev_.name))
		outcome.notes.push_back(conflict->what() + ("; to end that: " + conflict->fix));
}

// Loading is not undone if a later step fails, because unloading rove would also delete the devices
// of other network namespaces.
void DeviceSetup::load_modules()
{
	for (const char *module : {"rove", "ib_uverbs", "rdma_ucm"}) {
		if (is_loaded(module))
			continue;
		transaction_.perform([&] { load_module(module); }, [] {});
		outcome.changes.push_back(
			{std::string("module ") + module, std::nullopt, "loaded"});
	}
}

// Returns false if the name is taken, perhaps by a device that this namespace cannot see.
bool DeviceSetup::add_device(const std::string &name)
{
	const std::string netdev = netdev_.name;
	const auto add = [&] {
		add_link(name, netdev, planned_value("roce_v1") == "on");
		wait_for_udev(name);
		device_ = device_on(netdev);
	};

	try {
		transaction_.perform(add, [netdev] {
			if (const auto device = device_on(netdev)) {
				remove_cm_folder(*device);
				delete_link(*device);
			}
		});
	} catch (const Error &error) {
		if (error.code == EEXIST && !device_on(netdev))
			return false;
		throw error.code == EADDRINUSE ? port_conflict().value_or(error) : error;
	}

	if (!transaction_.is_dry_run() && !device_)
		throw Error("the new device does not show in /sys, which must be this namespace's",
			    "ip netns exec NAMESPACE rovectl show");
	if (device_ && device_->name != name) {
		rename_device(*device_, name);
		device_->name = name;
	}
	names_.take(name, netdev);
	outcome.device = name;
	outcome.changes.push_back({"device on " + netdev, std::nullopt, name});
	return true;
}

void DeviceSetup::apply_name(const std::string &name)
{
	if (!device_ || device_->name == name)
		return;

	const Device before = *device_;

	names_.take(name, netdev_.name);
	rename_in(transaction_, before, name);
	if (!transaction_.is_dry_run())
		device_->name = name;
	outcome.device = name;
	outcome.changes.push_back({"device on " + netdev_.name, before.name, name});
}

// The name may be that of a device which this namespace cannot see.
void DeviceSetup::try_name(const std::string &name)
{
	const Names before = names_;

	try {
		if (names_.is_open_to(name, netdev_.name) && device_)
			apply_name(name);
		else if (names_.is_open_to(name, netdev_.name))
			add_device(name);
	} catch (const Error &error) {
		if (error.code != EEXIST)
			throw;
		names_ = before;
	}
	if (outcome.device != name)
		outcome.notes.push_back(
			fmt::format("the device of {} would be called {}, which is taken",
				    quote(netdev_.name), quote(name)));
}

void DeviceSetup::ensure_device(const std::string &preferred_name)
{
	const Setting *name = config_.find("name");

	check_versions();
	try {
		check_netdev();
		load_modules();
		if (!name && !preferred_name.empty())
			try_name(preferred_name);
		if (!device_ && name)
			names_.take(name->value, netdev_.name);
		if (!device_ && name && !add_device(name->value))
			throw Error("the name " + quote(name->value) + " is taken");
		for (unsigned number = 0; outcome.device.empty(); number++) {
			if (number == max_device_number)
				throw Error("no name is free");
			if (const std::string next = fmt::format("rove{}", number);
			    names_.is_free(next))
				add_device(next);
		}
	} catch (const Error &error) {
		throw with_origin(config_.origin, error);
	}
}

void DeviceSetup::apply_setting(const Setting &setting)
{
	const auto write = [key = setting.key](const Device &device, const std::string &value) {
		if (key.starts_with("cm_"))
			write_cm_setting(device, key, value);
		else
			write_value(device.file(key), value);
	};
	const Device device = device_.value_or(Device{});
	const auto before = device_ ? read_setting(device, setting.key) : std::nullopt;

	if (before == setting.value)
		return;
	// In a dry run, a device that does not exist has the defaults. So has one whose module is
	// too old to have the setting.
	if (!before && starts_afresh_ && setting.alias.empty() && is_initial(setting))
		return;
	try {
		transaction_.perform([&] { write(device, setting.value); },
				     [=] { write(device, before.value_or(setting.value)); });
	} catch (const Error &error) {
		throw Error(fmt::format("{}cannot set {} to {}: {}", setting.origin, setting.key,
					quote(setting.value), error.what()));
	}
	outcome.changes.push_back({outcome.device + " " + setting.key, before, setting.value});
}

// The value that a sysfs file will have once the configuration is applied. It is empty if the
// configuration does not set it and the device does not exist, as in a dry run.
std::string DeviceSetup::planned_value(const std::string &file) const
{
	if (const Setting *setting = config_.find(file))
		return setting->value;
	return device_ ? read_setting(*device_, file).value_or("") : "";
}

// The priority of each of the 64 DSCPs, after any "dscp2prio" setting, which is either a whole map
// or one pair of DSCP and priority. A new device maps each DSCP to its top three bits.
Strings DeviceSetup::planned_priorities() const
{
	const bool keeps_map = device_ && !starts_afresh_;
	Strings map = split(keeps_map ? read_setting(*device_, "dscp2prio").value_or("") : "", " ");
	const Strings given = split(planned_value("dscp2prio"), " ");

	for (unsigned dscp = map.size(); dscp < dscp_count; dscp++)
		map.push_back(std::to_string(dscp / priority_count));
	if (given.size() == dscp_count)
		map = given;
	else if (!given.empty())
		map.at(to_number(given[0]).value_or(0)) = given.at(1);
	return map;
}

void DeviceSetup::check_versions() const
{
	const Setting *v1 = config_.find("roce_v1"), *mode = config_.find("cm_roce_mode");
	const std::string netdev = quote(netdev_.name);

	if (netdev_.type != ARPHRD_ETHER && v1 && v1->value == "on")
		throw Error(v1->origin + netdev + " is not Ethernet, and so cannot carry RoCEv1");
	if (v1 && device_ && !starts_afresh_ && read_setting(*device_, "roce_v1") != v1->value)
		throw Error(v1->origin + "roce_v1 changes the GID table, so it is chosen when a "
					 "device is made",
			    fmt::format("rovectl down {0} && rovectl up {0} roce_v1={1}", netdev,
					v1->value));
	if (mode && mode->value == "1" && planned_value("roce_v1") != "on")
		throw Error(mode->origin + "cm_roce_mode 1 needs a device with roce_v1 on");
}

void DeviceSetup::apply_config()
{
	const unsigned dscp = to_number(planned_value("traffic_class")).value_or(0) >> 2;
	const Setting *map = config_.find("dscp2prio"), *priority = config_.find("priority");
	Strings priorities = planned_priorities();
	const bool map_changes = map || (priority && priorities.at(dscp) != priority->value);

	check_versions();
	if (const Setting *name = config_.find("name"))
		try {
			apply_name(name->value);
		} catch (const Error &error) {
			throw with_origin(name->origin, error);
		}
	if (priority)
		priorities.at(dscp) = priority->value;
	if (map_changes)
		apply_setting({"dscp2prio", join(priorities, " "), (map ? map : priority)->origin});
	for (const DeviceFile &file : device_files)
		if (const Setting *setting = config_.find(file.name); setting && setting != map)
			apply_setting(*setting);
	for (const char *key : cm_keys)
		if (const Setting *setting = config_.find(key))
			apply_setting(*setting);

	if (config_.find("pfc") || config_.number("lossless").value_or(0))
		apply_qos(dscp, to_number(priorities.at(dscp)).value_or(0));
	else if (config_.find("lossless"))
		restore_netdev_qos(transaction_, outcome.changes, netdev_);
}

void DeviceSetup::apply_qos(unsigned dscp, unsigned priority)
{
	const Setting *cause = config_.find(config_.find("pfc") ? "pfc" : "lossless");

	try {
		const PacketMarking marking{dscp, priority, planned_value("trust") == "dscp"};

		for (const std::string &note :
		     apply_netdev_qos(transaction_, outcome.changes, netdev_, config_, marking))
			outcome.notes.push_back(note);
	} catch (const Error &error) {
		throw with_origin(cause->origin, error);
	}
}

void DeviceSetup::wait_until_usable(unsigned timeout_s)
{
	for (uint64_t waited_ms = 0; device_; waited_ms += poll_ms) {
		const Netdevs netdevs;
		const Netdev &netdev = netdevs.get(netdev_.name);
		const Device device = get_device(netdev.name);
		auto fault = link_fault(netdev);

		outcome.gid = best_gid(device, netdevs);
		if (!fault && !(outcome.gid && device.is_active))
			fault = address_fault(netdev);
		if (!fault)
			break;
		if (!netdev.is_up || waited_ms >= timeout_s * 1000ULL)
			throw Error(fault->what() + std::string("; --no-wait adds a device anyway"),
				    fault->fix);
		transaction_.sleep_interruptible(poll_ms);
	}
	if (outcome.gid && outcome.gid->address.is_link_local())
		outcome.notes.push_back(quote(netdev_.name) + " has only a link-local address");
}

} // namespace rovectl
