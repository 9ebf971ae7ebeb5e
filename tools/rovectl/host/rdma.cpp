// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "host/rdma.hpp"

#include <set>
#include <span>

#include <arpa/inet.h>
#include <rdma/rdma_netlink.h>

#include "host/netlink.hpp"

namespace rovectl
{
namespace
{

constexpr uint32_t port = 1;
constexpr uint8_t port_active = 4;
constexpr unsigned gid_table_size = 256;
// IPv6, UDP, BTH, XRCETH, AtomicETH and ICRC.
constexpr unsigned room_for_headers = 96;

struct NldevRequest : Request {
	explicit NldevRequest(unsigned command, uint16_t flags = 0)
	    : Request(NETLINK_RDMA, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command), flags)
	{
	}

	NldevRequest(unsigned command, const Device &device, uint16_t flags = 0)
	    : NldevRequest(command, flags)
	{
		put(RDMA_NLDEV_ATTR_DEV_INDEX, device.index);
	}
};

// Returns no replies, instead of throwing, if ib_core is not loaded or the device has just been
// deleted.
std::vector<Attribute> send_unless_gone(Request &request, const std::string &what)
{
	try {
		return request.send(what);
	} catch (const Error &error) {
		if (error.code != EPROTONOSUPPORT && error.code != EINVAL && error.code != ENOENT)
			throw;
	}
	return {};
}

void add_ports(std::vector<Device> &devices, const Attribute &reply, uint64_t cookie)
{
	Device device;

	device.index = reply[RDMA_NLDEV_ATTR_DEV_INDEX].as<uint32_t>();
	device.name = reply[RDMA_NLDEV_ATTR_DEV_NAME].text();
	device.guid = reply[RDMA_NLDEV_ATTR_NODE_GUID].as<uint64_t>();
	device.is_roce = reply[RDMA_NLDEV_ATTR_DEV_PROTOCOL].text() == "roce";

	// Only rove's devices have this file. It identifies the network namespace of their netdev.
	const auto device_cookie = read_value(device.file("netns_cookie"));
	NldevRequest ports(RDMA_NLDEV_CMD_PORT_GET, device, NLM_F_DUMP);

	device.is_rove = device_cookie.has_value();
	for (const Attribute &each : send_unless_gone(ports, "cannot list the RDMA ports")) {
		device.is_active = each[RDMA_NLDEV_ATTR_PORT_STATE].as<uint8_t>() == port_active;
		device.netdev = device_cookie ? read_value(device.file("netdev")).value_or("") :
						each[RDMA_NLDEV_ATTR_NDEV_NAME].text();
		device.in_this_netns = device_cookie ? to_number(*device_cookie) == cookie :
						       !device.netdev.empty();
		devices.push_back(device);
	}
}

std::string name_or_number(std::span<const char *const> names, uint8_t number)
{
	return number < names.size() ? names[number] : std::to_string(number);
}

// Parses a driver's attributes, a flat list in which each name is followed by its value.
Counters parse_details(const Attribute &list)
{
	Counters details;
	std::string name;

	for (const Attribute &item : list.children())
		if (item.type == RDMA_NLDEV_ATTR_DRIVER_STRING)
			name = item.text();
		else if (item.type == RDMA_NLDEV_ATTR_DRIVER_U32)
			details.push_back({name, item.as<uint32_t>()});
		else if (item.type == RDMA_NLDEV_ATTR_DRIVER_U64)
			details.push_back({name, item.as<uint64_t>()});
	return details;
}

// Returns the value of a string in such a list, or an empty one.
std::string parse_word(const Attribute &list, std::string_view name)
{
	for (std::string text; const Attribute &item : list.children())
		if (std::exchange(text, item.text()) == name)
			return text;
	return "";
}

Qp parse_qp(const Attribute &entry)
{
	static constexpr std::array types{
		"SMI",		 "GSI", "RC",	      "UC",	 "UD",	   "RAW_IPV6",
		"RAW_ETHERTYPE", "7",	"RAW_PACKET", "XRC_INI", "XRC_TGT"};
	static constexpr std::array states{"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
	Qp qp;

	qp.number = entry[RDMA_NLDEV_ATTR_RES_LQPN].as<uint32_t>();
	qp.type = name_or_number(types, entry[RDMA_NLDEV_ATTR_RES_TYPE].as<uint8_t>());
	qp.state = name_or_number(states, entry[RDMA_NLDEV_ATTR_RES_STATE].as<uint8_t>());
	if (const Attribute peer = entry[RDMA_NLDEV_ATTR_RES_RQPN])
		qp.peer = peer.as<uint32_t>();
	qp.owner = entry[RDMA_NLDEV_ATTR_RES_KERN_NAME].text();
	if (const Attribute pid = entry[RDMA_NLDEV_ATTR_RES_PID]) {
		qp.pid = pid.as<uint32_t>();
		qp.owner = read_value(fmt::format("/proc/{}/comm", *qp.pid)).value_or("");
	}
	qp.details = parse_details(entry[RDMA_NLDEV_ATTR_DRIVER]);
	qp.reason = parse_word(entry[RDMA_NLDEV_ATTR_DRIVER], "reason");
	qp.send_waits_for = parse_word(entry[RDMA_NLDEV_ATTR_DRIVER], "send_waits_for");
	qp.recv_waits_for = parse_word(entry[RDMA_NLDEV_ATTR_DRIVER], "recv_waits_for");
	return qp;
}

Cq parse_cq(const Attribute &entry)
{
	Cq cq;

	cq.number = entry[RDMA_NLDEV_ATTR_RES_CQN].as<uint32_t>();
	cq.size = entry[RDMA_NLDEV_ATTR_RES_CQE].as<uint32_t>();
	if (const Attribute pid = entry[RDMA_NLDEV_ATTR_RES_PID])
		cq.pid = pid.as<uint32_t>();
	cq.armed = parse_word(entry[RDMA_NLDEV_ATTR_DRIVER], "armed");
	cq.details = parse_details(entry[RDMA_NLDEV_ATTR_DRIVER]);
	return cq;
}

std::string user_of(const Attribute &resource)
{
	if (const Attribute module = resource[RDMA_NLDEV_ATTR_RES_KERN_NAME])
		return "the kernel's " + module.text();
	if (const auto pid = resource[RDMA_NLDEV_ATTR_RES_PID].as<uint32_t>())
		return fmt::format(
			"{} (pid {})",
			read_value(fmt::format("/proc/{}/comm", pid)).value_or("a process"), pid);
	return "a process of another PID namespace";
}

// A listener on the wildcard address is on every device, and goes on listening when one device is
// deleted.
bool listens_on_any_address(const Attribute &cm_id)
{
	const Attribute source = cm_id[RDMA_NLDEV_ATTR_RES_SRC_ADDR];
	const auto ipv6 = source.as<sockaddr_in6>();

	return ipv6.sin6_family == AF_INET6 ? IN6_IS_ADDR_UNSPECIFIED(&ipv6.sin6_addr) :
					      !source.as<sockaddr_in>().sin_addr.s_addr;
}

// Lower is better. In order of importance: not link-local, on the device's own netdev, IPv4.
int gid_rank(const Gid &gid, const Device &device)
{
	return 8 * (gid.version == 1) + 4 * gid.address.is_link_local() +
	       2 * (gid.netdev != device.netdev) + !gid.address.is_ipv4();
}

} // namespace

std::string Device::file(const std::string &setting) const
{
	return "/sys/class/infiniband/" + name + "/" + setting;
}

std::vector<Device> list_devices()
{
	const uint64_t cookie = namespace_cookie();
	std::vector<Device> devices;
	NldevRequest request(RDMA_NLDEV_CMD_GET, NLM_F_DUMP);

	// A netlink request would load ib_core, and a command that only reads must not change the
	// host.
	if (!exists("/sys/class/infiniband"))
		return devices;
	for (const Attribute &reply : send_unless_gone(request, "cannot list the RDMA devices"))
		add_ports(devices, reply, cookie);
	return devices;
}

std::vector<Device> local_rove_devices()
{
	std::vector<Device> devices = list_devices();

	std::erase_if(devices,
		      [](const Device &each) { return !each.is_rove || !each.in_this_netns; });
	return devices;
}

std::optional<Device> device_on(const std::string &netdev)
{
	for (const Device &device : local_rove_devices())
		if (device.netdev == netdev)
			return device;
	return std::nullopt;
}

Device get_device(const std::string &name)
{
	const Netdevs netdevs;
	const Netdev *netdev = netdevs.find(name);

	if (const auto device = netdev ? device_on(netdev->name) : std::nullopt)
		return *device;
	for (const Device &device : list_devices())
		if (device.is_rove && device.name == name)
			return device;
	if (netdev)
		throw Error(quote(name) + " has no rove device", "rovectl up " + quote(name));
	throw Error("there is no rove device or netdev " + quote(name), "rovectl show");
}

std::vector<Device> select_devices(const std::string &name)
{
	return name.empty() ? local_rove_devices() : std::vector{get_device(name)};
}

std::vector<Device> visible_devices(const std::string &name)
{
	std::vector<Device> devices = name.empty() ? list_devices() : std::vector{get_device(name)};

	std::erase_if(devices, [](const Device &each) { return !each.is_rove; });
	return devices;
}

void add_link(const std::string &name, const std::string &netdev, bool with_v1)
{
	NldevRequest(RDMA_NLDEV_CMD_NEWLINK)
		.put(RDMA_NLDEV_ATTR_DEV_NAME, name)
		.put(RDMA_NLDEV_ATTR_LINK_TYPE, std::string(with_v1 ? "rove_v1" : "rove"))
		.put(RDMA_NLDEV_ATTR_NDEV_NAME, netdev)
		.send("cannot add a device on " + quote(netdev));
}

void delete_link(const Device &device)
{
	NldevRequest(RDMA_NLDEV_CMD_DELLINK, device).send("cannot delete " + quote(device.name));
}

void rename_device(const Device &device, const std::string &name)
{
	NldevRequest(RDMA_NLDEV_CMD_SET, device)
		.put(RDMA_NLDEV_ATTR_DEV_NAME, name)
		.send(fmt::format("cannot rename {} to {}", quote(device.name), quote(name)));
}

// This reads sysfs because ibv_query_gid_table() needs an open device, and rovectl must also work
// when the provider or ib_uverbs is missing, or the user may not open the device.
std::vector<Gid> list_gids(const Device &device)
{
	std::vector<Gid> gids;

	for (unsigned index = 0; index < gid_table_size; index++) {
		const auto entry = [&](const char *folder) {
			return read_value(device.file(fmt::format("ports/1/{}/{}", folder, index)));
		};
		// Reading the netdev of an unused entry fails, which is how those are skipped.
		const auto netdev = entry("gid_attrs/ndevs");
		Address address;

		if (netdev && inet_pton(AF_INET6, entry("gids").value_or("").c_str(),
					address.bytes.data()) == 1)
			gids.push_back(
				{index, address, *netdev,
				 entry("gid_attrs/types").value_or("").ends_with("v1") ? 1U : 2U});
	}
	return gids;
}

std::string gid_text(const Address &address)
{
	Strings groups;

	for (size_t i = 0; i < address.bytes.size(); i += 2)
		groups.push_back(
			fmt::format("{:02x}{:02x}", address.bytes[i], address.bytes[i + 1]));
	return join(groups, ":");
}

bool is_usable(const Gid &gid, const Device &device, const Netdevs &netdevs)
{
	const Netdev *owner = netdevs.find(gid.netdev);
	const Netdev *base = netdevs.find(device.netdev);

	return owner && owner->is_up &&
	       std::count(owner->addresses.begin(), owner->addresses.end(), gid.address) &&
	       (!device.in_this_netns || (base && netdevs.is_at_or_above(*owner, *base)));
}

std::optional<Gid> best_gid(const Device &device, const Netdevs &netdevs)
{
	std::optional<Gid> best;

	for (const Gid &gid : list_gids(device))
		if (is_usable(gid, device, netdevs) &&
		    (!best || gid_rank(gid, device) < gid_rank(*best, device)))
			best = gid;
	return best;
}

Counters read_counters(const Device &device)
{
	const Attribute reply =
		NldevRequest(RDMA_NLDEV_CMD_STAT_GET, device)
			.put(RDMA_NLDEV_ATTR_PORT_INDEX, port)
			.send_for_reply("cannot read the counters of " + quote(device.name));
	Counters counters;

	for (const Attribute &entry : reply[RDMA_NLDEV_ATTR_STAT_HWCOUNTERS].children())
		counters.push_back(
			{entry[RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME].text(),
			 entry[RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE].as<uint64_t>()});
	return counters;
}

std::vector<Qp> list_qps(const Device &device)
{
	NldevRequest request(RDMA_NLDEV_CMD_RES_QP_GET, device, NLM_F_DUMP);
	std::vector<Qp> qps;

	for (const Attribute &reply : request.send("cannot list the QPs of " + quote(device.name)))
		for (const Attribute &entry : reply[RDMA_NLDEV_ATTR_RES_QP].children())
			qps.push_back(parse_qp(entry));
	return qps;
}

std::vector<Cq> list_cqs(const Device &device)
{
	NldevRequest request(RDMA_NLDEV_CMD_RES_CQ_GET, device, NLM_F_DUMP);
	std::vector<Cq> cqs;

	for (const Attribute &reply : request.send("cannot list the CQs of " + quote(device.name)))
		for (const Attribute &entry : reply[RDMA_NLDEV_ATTR_RES_CQ].children())
			cqs.push_back(parse_cq(entry));
	return cqs;
}

uint64_t count_qps(const Device &device)
{
	const Attribute reply =
		NldevRequest(RDMA_NLDEV_CMD_RES_GET, device)
			.send_for_reply("cannot count the QPs of " + quote(device.name));

	for (const Attribute &entry : reply[RDMA_NLDEV_ATTR_RES_SUMMARY].children())
		if (entry[RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME].text() == "qp")
			return entry[RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR].as<uint64_t>();
	return 0;
}

Strings list_users(const Device &device)
{
	constexpr auto kinds = std::to_array<std::pair<unsigned, uint16_t>>({
		{RDMA_NLDEV_CMD_RES_CTX_GET, RDMA_NLDEV_ATTR_RES_CTX},
		{RDMA_NLDEV_CMD_RES_QP_GET, RDMA_NLDEV_ATTR_RES_QP},
		{RDMA_NLDEV_CMD_RES_CM_ID_GET, RDMA_NLDEV_ATTR_RES_CM_ID},
	});
	std::set<std::string> users;

	for (const auto &[command, table] : kinds) {
		NldevRequest request(command, device, NLM_F_DUMP);

		for (const Attribute &reply :
		     request.send("cannot tell who uses " + quote(device.name)))
			for (const Attribute &entry : reply[table].children())
				if (table != RDMA_NLDEV_ATTR_RES_CM_ID ||
				    !listens_on_any_address(entry))
					users.insert(user_of(entry));
	}
	// ib_core owns QP 1 of every device, which does not make the device busy.
	users.erase("the kernel's ib_core");
	return {users.begin(), users.end()};
}

std::optional<VerbsNode> verbs_node(const Device &device)
{
	for (const std::string &node : list_folder("/sys/class/infiniband_verbs")) {
		const std::string folder = "/sys/class/infiniband_verbs/" + node;

		if (read_value(folder + "/ibdev") == device.name)
			return VerbsNode{node,
					 to_number(read_value(folder + "/abi_version").value_or(""))
						 .value_or(0)};
	}
	return std::nullopt;
}

unsigned roce_mtu(unsigned netdev_mtu)
{
	for (unsigned payload = 4096; payload >= 256; payload /= 2)
		if (netdev_mtu_for(payload) <= netdev_mtu)
			return payload;
	return 0;
}

unsigned netdev_mtu_for(unsigned payload)
{
	return payload + room_for_headers;
}

} // namespace rovectl
