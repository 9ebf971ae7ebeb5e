// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The names of devices, as a whole configuration needs them.
#pragma once

#include <map>
#include <set>

#include "commands/transaction.hpp"
#include "host/rdma.hpp"

namespace rovectl
{

// Who has each name at this point of a transaction. In a dry run, sysfs would not say.
class Names
{
public:
	Names();

	// Both throw if another netdev's device has the name, or is to have it.
	void reserve(const std::string &name, const std::string &netdev);
	void take(const std::string &name, const std::string &netdev);
	// Keeps it from being chosen as an automatic name.
	void avoid(const std::string &name) { avoided_.insert(name); }
	bool is_free(const std::string &name) const;
	// Whether no other netdev's device has the name, or is to have it.
	bool is_open_to(const std::string &name, const std::string &netdev) const;
	// The netdev's device has been deleted.
	void release(const std::string &netdev);
	// If another is to have a device's present name, gives it `wanted` or, if that is still
	// held, a name of no importance.
	void make_way(Transaction &transaction, const Device &device, const std::string &wanted,
		      std::vector<Change> &changes);

private:
	std::map<std::string, std::string> held_; // by a netdev, or "" for another's device
	std::map<std::string, std::string> reserved_;
	std::set<std::string> avoided_;
};

void rename_in(Transaction &transaction, const Device &device, const std::string &name);

} // namespace rovectl
