// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The names of devices, as a whole configuration needs them.
#pragma once

#include <map>
#include <set>

#include "commands/transaction.hpp"
#include "host/rdma.hpp"

namespace rovectl
{

// Records which netdev's device has each name at this point of a transaction. sysfs cannot tell
// that in a dry run.
class Names
{
public:
	Names();

	// Both throw if another netdev's device has the name, or is to have it.
	void reserve(const std::string &name, const std::string &netdev);
	void take(const std::string &name, const std::string &netdev);
	// Keeps the name from being chosen automatically.
	void avoid(const std::string &name) { avoided_.insert(name); }
	bool is_free(const std::string &name) const;
	// Whether no other netdev's device has the name, or is to have it.
	bool is_open_to(const std::string &name, const std::string &netdev) const;
	// Frees the name of this netdev's device, which has been deleted.
	void release(const std::string &netdev);
	// If another device is to get this device's present name, renames this device to `wanted`
	// or, if that is still taken, to a temporary name.
	void make_way(Transaction &transaction, const Device &device, const std::string &wanted,
		      std::vector<Change> &changes);

private:
	std::map<std::string, std::string> held_; // by a netdev, or "" for another's device
	std::map<std::string, std::string> reserved_;
	std::set<std::string> avoided_;
};

void rename_in(Transaction &transaction, const Device &device, const std::string &name);

} // namespace rovectl
