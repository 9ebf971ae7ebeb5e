// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "commands/names.hpp"

#include "host/rdma_cm.hpp"

namespace rovectl
{
namespace
{

void claim_name(std::map<std::string, std::string> &owners, const std::string &name,
		const std::string &netdev)
{
	if (owners.try_emplace(name, netdev).first->second != netdev)
		throw Error("the name " + quote(name) + " is taken");
}

} // namespace

Names::Names()
{
	for (const std::string &name : list_folder("/sys/class/infiniband"))
		held_[name] = "";
	if (!held_.empty())
		for (const Device &device : local_rove_devices())
			held_[device.name] = device.netdev;
}

void Names::reserve(const std::string &name, const std::string &netdev)
{
	claim_name(reserved_, name, netdev);
}

void Names::take(const std::string &name, const std::string &netdev)
{
	release(netdev);
	claim_name(held_, name, netdev);
}

void Names::release(const std::string &netdev)
{
	std::erase_if(held_, [&](const auto &entry) { return entry.second == netdev; });
}

bool Names::is_open_to(const std::string &name, const std::string &netdev) const
{
	return (!held_.contains(name) || held_.at(name) == netdev) &&
	       (!reserved_.contains(name) || reserved_.at(name) == netdev);
}

bool Names::is_free(const std::string &name) const
{
	return !held_.contains(name) && !reserved_.contains(name) && !avoided_.contains(name);
}

void Names::make_way(Transaction &transaction, const Device &device, const std::string &wanted,
		     std::vector<Change> &changes)
{
	std::string name = wanted;

	if (is_open_to(device.name, device.netdev))
		return;
	for (unsigned number = 0; name == wanted ? held_.contains(name) : !is_free(name); number++)
		name = fmt::format("rove{}", number);
	rename_in(transaction, device, name);
	take(name, device.netdev);
	changes.push_back({"device on " + device.netdev, device.name, name});
}

void rename_in(Transaction &transaction, const Device &device, const std::string &name)
{
	transaction.perform(
		[&] {
			rename_device(device, name);
			remove_cm_folder(device);
		},
		[device] { rename_device(device, device.name); });
}

} // namespace rovectl
