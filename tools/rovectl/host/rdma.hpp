// SPDX-License-Identifier: GPL-2.0-only OR MIT
// RDMA devices, through RDMA netlink and sysfs.
#pragma once

#include "host/netdev.hpp"

namespace rovectl
{

struct Device {
	uint32_t index = 0; // unlike the name, it never changes
	std::string name;
	std::string netdev;
	uint64_t guid = 0;
	bool is_rove = false;
	bool is_roce = false;
	bool in_this_netns = false; // its netdev is in this network namespace
	bool is_active = false;

	std::string file(const std::string &setting) const;
};

struct Gid {
	unsigned index = 0;
	Address address;
	std::string netdev;
	unsigned version = 2; // of RoCE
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
	std::string reason; // why it has failed, if it has
	Counters details;   // rove's own attributes
	std::string send_waits_for;
	std::string recv_waits_for;
};

struct Cq {
	uint32_t number = 0;
	uint32_t size = 0;
	std::optional<uint32_t> pid; // none for a kernel client
	std::string armed;	     // "no", "solicited" or "next"
	Counters details;
};

struct VerbsNode {
	std::string name;
	uint64_t abi = 0;
};

// The RDMA devices of any driver that this network namespace can see, with an entry for each port.
std::vector<Device> list_devices();
// The rove devices whose netdevs are in this network namespace.
std::vector<Device> local_rove_devices();
std::optional<Device> device_on(const std::string &netdev);
// Finds a rove device by its netdev's name or its own, and throws if there is none.
Device get_device(const std::string &name);
// The named device or, if the name is empty, local_rove_devices().
std::vector<Device> select_devices(const std::string &name);
// The same, but including the devices whose netdevs are in other namespaces.
std::vector<Device> visible_devices(const std::string &name);

void add_link(const std::string &name, const std::string &netdev, bool with_v1);
void delete_link(const Device &device);
void rename_device(const Device &device, const std::string &name);

std::vector<Gid> list_gids(const Device &device);
// Formats a GID as sysfs does, in eight groups of four digits.
std::string gid_text(const Address &address);
// Whether programs in this network namespace can send from this GID at present.
bool is_usable(const Gid &gid, const Device &device, const Netdevs &netdevs);
std::optional<Gid> best_gid(const Device &device, const Netdevs &netdevs);
Counters read_counters(const Device &device);
std::vector<Qp> list_qps(const Device &device);
std::vector<Cq> list_cqs(const Device &device);
uint64_t count_qps(const Device &device);
// The processes and kernel modules that would be cut off if the device were deleted.
Strings list_users(const Device &device);
std::optional<VerbsNode> verbs_node(const Device &device);
// The RoCE MTU that ib_core derives from a netdev's MTU, or 0 if not even 256 bytes fit.
unsigned roce_mtu(unsigned netdev_mtu);
unsigned netdev_mtu_for(unsigned payload);

} // namespace rovectl
