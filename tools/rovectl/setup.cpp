// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "setup.hpp"

#include <algorithm>

#include <net/if_arp.h>

#include "dcb.hpp"
#include "host.hpp"
#include "loans.hpp"
#include "status.hpp"

namespace rovectl
{
namespace
{

constexpr unsigned most_names = 4096;
constexpr int poll_ms = 50;

// Brings the device of one netdev to what a wish says.
class Job
{
public:
	Job(Transaction &transaction, Wish wish, Netdev netdev)
	    : transaction_(transaction), wish_(std::move(wish)), netdev_(std::move(netdev)),
	      device_(device_on(netdev_.name))
	{
		wish_.expand();
		outcome.netdev = netdev_.name;
		outcome.device = device_ ? device_->name : "";
	}

	void provide_device();
	void configure();
	void wait_until_usable(unsigned patience_s);

	Outcome outcome;

private:
	void check_netdev();
	void load_modules();
	bool add_device(const std::string &name);
	void rename(const std::string &name);
	void set(const Setting &setting);
	std::string planned(const std::string &file) const;
	Strings planned_priorities() const;
	void configure_network(unsigned dscp, unsigned priority);
	void configure_nic(const Nic &nic, unsigned dscp, unsigned priority);

	Transaction &transaction_;
	Wish wish_;
	Netdev netdev_;
	std::optional<Device> device_; // a dry run makes none
};

Error at(const std::string &origin, const Error &error)
{
	return Error(origin + error.what(), error.fix);
}

void Job::check_netdev()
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

// They stay even if the rest fails: unloading rove would take other namespaces' devices too.
void Job::load_modules()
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
bool Job::add_device(const std::string &name)
{
	const std::string netdev = netdev_.name;
	const auto add = [&] {
		add_link(name, netdev);
		wait_for_udev(name);
		device_ = device_on(netdev);
	};

	if (exists("/sys/class/infiniband/" + name))
		return false;
	try {
		transaction_.perform(add, [netdev] {
			if (const auto device = device_on(netdev)) {
				forget_cm_settings(*device);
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
	outcome.device = name;
	outcome.changes.push_back({"device on " + netdev, std::nullopt, name});
	return true;
}

void Job::rename(const std::string &name)
{
	if (!device_ || device_->name == name)
		return;

	const Device before = *device_;

	transaction_.perform(
		[&] {
			rename_device(before, name);
			forget_cm_settings(before);
			device_->name = name;
		},
		[before] { rename_device(before, before.name); });
	outcome.device = name;
	outcome.changes.push_back({"device on " + netdev_.name, before.name, name});
}

void Job::provide_device()
{
	const Setting *name = wish_.find("name");

	try {
		check_netdev();
		load_modules();
		if (!device_ && name && !add_device(name->value))
			throw Error("the name " + quote(name->value) + " is taken");
		for (unsigned number = 0; outcome.device.empty(); number++)
			if (!add_device(fmt::format("rove{}", number)) && number == most_names)
				throw Error("no name is free");
	} catch (const Error &error) {
		throw at(wish_.origin, error);
	}
}

void Job::set(const Setting &setting)
{
	const auto write = [key = setting.key](const Device &device, const std::string &value) {
		if (key == "cm_traffic_class")
			write_cm_traffic_class(device, value);
		else
			write_value(device.file(key), value);
	};
	const Device device = device_.value_or(Device{});
	const auto before = device_ ? read_setting(device, setting.key) : std::nullopt;

	if (before == setting.value)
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

// What a file will hold once the wish is granted. Empty for the default of a device yet to be.
std::string Job::planned(const std::string &file) const
{
	if (const Setting *setting = wish_.find(file))
		return setting->value;
	return device_ ? read_setting(*device_, file).value_or("") : "";
}

Strings Job::planned_priorities() const
{
	Strings map = split(device_ ? read_setting(*device_, "dscp2prio").value_or("") : "", " ");
	const Strings given = split(planned("dscp2prio"), " ");

	for (unsigned dscp = map.size(); dscp < dscp_count; dscp++)
		map.push_back(std::to_string(dscp / priority_count));
	if (given.size() == dscp_count)
		map = given;
	else if (!given.empty())
		map.at(to_number(given[0]).value_or(0)) = given.at(1);
	return map;
}

void Job::configure()
{
	const unsigned dscp = to_number(planned("traffic_class")).value_or(0) >> 2;
	const Setting *map = wish_.find("dscp2prio"), *priority = wish_.find("priority");
	Strings priorities = planned_priorities();
	const bool map_changes = map || (priority && priorities.at(dscp) != priority->value);

	if (const Setting *name = wish_.find("name"))
		try {
			rename(name->value);
		} catch (const Error &error) {
			throw at(name->origin, error);
		}
	if (priority)
		priorities.at(dscp) = priority->value;
	if (map_changes)
		set({"dscp2prio", join(priorities, " "), (map ? map : priority)->origin});
	for (const std::string file : device_files)
		if (const Setting *setting = wish_.find(file); setting && setting != map)
			set(*setting);
	if (const Setting *setting = wish_.find("cm_traffic_class"))
		set(*setting);

	const Setting *cause = wish_.find(wish_.find("pfc") ? "pfc" : "lossless");

	try {
		if (wish_.find("pfc") || wish_.number("lossless").value_or(0))
			configure_network(dscp, to_number(priorities.at(dscp)).value_or(0));
	} catch (const Error &error) {
		throw at(cause->origin, error);
	}
}

void Job::configure_network(unsigned dscp, unsigned priority)
{
	const bool wants_pfc = wish_.number("pfc") != 0U;
	const std::vector<Nic> nics = nics_of(netdev_, Netdevs());

	// A VLAN tags every packet with priority 0 unless it is told otherwise.
	if (netdev_.kind == "vlan" && wish_.number("lossless").value_or(0))
		for (const unsigned each :
		     {priority, wish_.number("np_cnp_prio").value_or(priority)})
			borrow(transaction_, outcome.changes, netdev_,
			       {Knob::vlan_pcp, netdev_.index, each}, each);
	if (nics.empty() && wants_pfc)
		outcome.notes.push_back(quote(netdev_.name) +
					" has no DCB, so it goes without PFC");
	for (const Nic &nic : nics)
		configure_nic(nic, dscp, priority);
}

void Job::configure_nic(const Nic &nic, unsigned dscp, unsigned priority)
{
	// The template leaves PFC on for whoever else has it, as FCoE may.
	const unsigned mask = wish_.number("pfc").value_or(nic.pfc | 1U << priority);
	const auto take = [&](Knob::Kind kind, unsigned key, unsigned value) {
		borrow(transaction_, outcome.changes, netdev_, {kind, nic.index, key}, value);
	};

	take(Knob::pfc, 0, mask);
	if (!mask || !wish_.number("lossless").value_or(0) || planned("trust") != "dscp")
		return;

	// These tell the NIC which of the packets that it receives are to be paused.
	const unsigned cnp_dscp = wish_.number("np_cnp_dscp").value_or(dscp);

	try {
		take(Knob::dscp_priorities, dscp, 1U << priority);
		if (cnp_dscp != dscp)
			take(Knob::dscp_priorities, cnp_dscp,
			     1U << wish_.number("np_cnp_prio").value_or(0));
	} catch (const Error &error) {
		outcome.notes.push_back(error.what() +
					std::string(", so PFC may work only on a VLAN"));
	}
}

void Job::wait_until_usable(unsigned patience_s)
{
	for (uint64_t waited_ms = 0; device_; waited_ms += poll_ms) {
		const Netdevs netdevs;
		const Netdev &netdev = netdevs.get(netdev_.name);
		const Device device = get_device(netdev.name);
		auto obstacle = link_fault(netdev);

		outcome.gid = best_gid(device, netdevs);
		if (!obstacle && !(outcome.gid && device.is_active))
			obstacle = address_fault(netdev);
		if (!obstacle)
			break;
		if (!netdev.is_up || waited_ms >= patience_s * 1000ULL)
			throw Error(obstacle->what() +
					    std::string("; --no-wait adds a device anyway"),
				    obstacle->fix);
		transaction_.pause(poll_ms);
	}
	if (outcome.gid && outcome.gid->address.is_link_local())
		outcome.notes.push_back(quote(netdev_.name) + " has only a link-local address");
}

// A file may say [ETH0]. Linux tells that from eth0, so the exact name comes first.
const Netdev *find_loosely(const Netdevs &netdevs, const Wish &wish)
{
	const Netdev *found = nullptr;

	if (const Netdev *exact = netdevs.find(wish.netdev))
		return exact;
	for (const Netdev &netdev : netdevs.all) {
		if (lower(netdev.name) != lower(wish.netdev))
			continue;
		if (found)
			throw Error(fmt::format("{}{} could be {} or {}", wish.origin,
						quote(wish.netdev), quote(found->name),
						quote(netdev.name)));
		found = &netdev;
	}
	return found;
}

const Netdev &netdev_of(const std::string &name, const Netdevs &netdevs)
{
	const Device device = get_device(name);

	if (!device.is_here)
		throw Error(quote(name) + " belongs to another network namespace; change it there");
	return netdevs.get(device.netdev);
}

} // namespace

Outcome up(Wish wish, std::optional<unsigned> patience_s, bool dry_run)
{
	Transaction transaction(dry_run);
	const Netdev netdev = Netdevs().get(wish.netdev);
	Job job(transaction, std::move(wish), netdev);

	job.provide_device();
	job.configure();
	if (patience_s && !dry_run)
		job.wait_until_usable(*patience_s);
	transaction.commit();
	return job.outcome;
}

Outcome set(const std::string &name, Wish wish, bool dry_run)
{
	Transaction transaction(dry_run);
	const Netdevs netdevs;
	Job job(transaction, std::move(wish), netdev_of(name, netdevs));

	job.configure();
	transaction.commit();
	return job.outcome;
}

Outcome down(const std::string &name, bool dry_run)
{
	Transaction transaction(dry_run);
	const Netdevs netdevs;
	const Netdev *named = netdevs.find(name);
	const Netdev &netdev = named ? *named : netdev_of(name, netdevs);
	Outcome outcome{"", netdev.name, {}, {}, {}};

	give_back(transaction, outcome.changes, netdev);
	// The last step, as it cannot be undone.
	if (const auto device = device_on(netdev.name)) {
		transaction.pause(0);
		transaction.perform(
			[&] {
				delete_link(*device);
				forget_cm_settings(*device);
				forget_cleared_counters(*device);
			},
			[] {});
		outcome.changes.push_back({"device on " + netdev.name, device->name, std::nullopt});
	}
	transaction.commit();
	return outcome;
}

std::vector<Outcome> apply(std::vector<Wish> wishes, const std::string &only, bool dry_run)
{
	Transaction transaction(dry_run);
	const Netdevs netdevs;
	const Netdev *chosen = netdevs.find(only.substr(only.rfind('/') + 1));
	std::vector<const Netdev *> done;
	std::vector<Outcome> outcomes;

	// Those with a name of their own go first, or another might take it.
	std::stable_partition(wishes.begin(), wishes.end(),
			      [](const Wish &wish) { return wish.find("name") != nullptr; });
	for (const Wish &wish : wishes) {
		const Netdev *netdev = find_loosely(netdevs, wish);

		if (!only.empty() && (!netdev || netdev != chosen))
			continue;
		if (!netdev) {
			outcomes.push_back({"",
					    wish.netdev,
					    {},
					    {},
					    {quote(wish.netdev) + " does not exist yet"}});
			continue;
		}
		if (std::count(done.begin(), done.end(), netdev))
			throw Error(wish.origin + quote(netdev->name) + " has a section already");
		done.push_back(netdev);

		Job job(transaction, wish, *netdev);

		job.provide_device();
		job.configure();
		outcomes.push_back(job.outcome);
	}
	transaction.commit();
	return outcomes;
}

} // namespace rovectl
