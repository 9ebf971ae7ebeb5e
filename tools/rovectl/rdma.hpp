// SPDX-License-Identifier: GPL-2.0-only OR MIT
// RDMA devices, through RDMA netlink and sysfs.
#pragma once

#include "netdev.hpp"

namespace rovectl
{

struct Device {
	uint32_t index = 0; // unlike the name, it never changes
	std::string name;
	std::string netdev;
	uint64_t guid = 0;
	bool is_rove = false;
	bool is_roce = false;
	bool is_here = false; // its netdev is in this network namespace
	bool is_active = false;

	std::string file(const std::string &setting) const;
};

struct Gid {
	unsigned index = 0;
	Address address;
	std::string netdev;
};

struct Counter {
	std::string name;
	uint64_t value = 0;
};

using Counters = std::vector<Counter>;

struct Qp {
	uint32_t number = 0;
	std::string type;
	std::string state;
	std::optional<uint32_t> peer;
	std::optional<uint32_t> pid; // none for a kernel client
	std::string owner;
	Counters details; // rove's own attributes
};

struct VerbsNode {
	std::string name;
	uint64_t abi = 0;
};

// All that this namespace can see, of any driver.
std::vector<Device> list_devices();
// rove's, on the netdevs of this namespace.
std::vector<Device> own_devices();
std::optional<Device> device_on(const std::string &netdev);
// By its own name or its netdev's.
Device get_device(const std::string &name);
// The one named or, for an empty name, own_devices().
std::vector<Device> select_devices(const std::string &name);

void add_link(const std::string &name, const std::string &netdev);
void delete_link(const Device &device);
void rename_device(const Device &device, const std::string &name);

std::vector<Gid> list_gids(const Device &device);
// Whether programs in this namespace can send from it just now.
bool is_usable(const Gid &gid, const Device &device, const Netdevs &netdevs);
std::optional<Gid> best_gid(const Device &device, const Netdevs &netdevs);
Counters read_counters(const Device &device);
std::vector<Qp> list_qps(const Device &device);
uint64_t count_qps(const Device &device);
std::optional<VerbsNode> verbs_node(const Device &device);
// The payload of a packet on a netdev with this MTU, as ib_core works it out; 0 if none fits.
unsigned roce_mtu(unsigned netdev_mtu);
unsigned netdev_mtu_for(unsigned payload);

} // namespace rovectl
