// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "host/obstacles.hpp"

#include <filesystem>
#include <map>

namespace rovectl
{
namespace
{

std::optional<std::string> process_with_socket(const std::string &inode)
{
	const std::string wanted = "socket:[" + inode + "]";
	std::error_code ignored;

	for (const std::string &pid : list_folder("/proc")) {
		if (!to_number(pid))
			continue;
		for (const std::string &fd : list_folder("/proc/" + pid + "/fd"))
			if (std::filesystem::read_symlink(fmt::format("/proc/{}/fd/{}", pid, fd),
							  ignored)
				    .native() == wanted)
				return pid;
	}
	return std::nullopt;
}

// Returns the inode of a UDP socket that is bound to port 4791, which is 12B7 in hexadecimal.
std::optional<std::string> socket_on_roce_port()
{
	constexpr size_t local_address = 1, inode = 9;

	for (const char *table : {"/proc/net/udp", "/proc/net/udp6"})
		for (const std::string &line : split(read_file(table).value_or(""), "\n"))
			if (const Strings fields = split(line, " ");
			    fields.size() > inode && fields[local_address].ends_with(":12B7"))
				return fields[inode];
	return std::nullopt;
}

// Only mlx5 and ice have a switch for RoCE. The others have it for as long as a module is loaded.
std::string how_to_remove(const Device &device)
{
	static const std::map<std::string, std::string> modules{
		{"bnxt_en", "bnxt_re"},	 {"hns3", "hns_roce_hw_v2"}, {"idpf", "irdma"},
		{"ionic", "ionic_rdma"}, {"mlx4_core", "mlx4_ib"},   {"qede", "qedr"},
	};
	std::error_code none;
	const std::string address =
		std::filesystem::canonical(device.file("device"), none).filename();
	const std::string driver =
		std::filesystem::canonical(device.file("device/driver"), none).filename();
	const std::string set = "devlink dev param set pci/" + address +
				" name enable_roce value "
				"false cmode ";

	if (address.empty())
		return "rdma link delete " + quote(device.name);
	if (driver == "mlx5_core")
		return set + "driverinit && devlink dev reload pci/" + address;
	if (driver == "ice")
		return set + "runtime";
	if (const auto module = modules.find(driver); module != modules.end())
		return fmt::format(
			"modprobe -r {0} && echo 'blacklist {0}' >/etc/modprobe.d/{0}.conf",
			module->second);
	return "lsmod | grep ^ib_core    # and remove the NIC's RDMA module";
}

} // namespace

std::optional<Error> link_fault(const Netdev &netdev)
{
	const std::string name = quote(netdev.name);

	if (!netdev.is_up)
		return Error(name + " is down", "ip link set " + name + " up");
	if (!netdev.has_carrier)
		return Error(name + " has no carrier: its cable is out, or the other end is down",
			     "ethtool " + name);
	if (!roce_mtu(netdev.mtu))
		return Error(fmt::format("{}'s MTU of {} is too small for any RoCE packet", name,
					 netdev.mtu),
			     "ip link set " + name + " mtu 1500");
	return std::nullopt;
}

Error address_fault(const Netdev &netdev)
{
	return Error(quote(netdev.name) + " has no IP address, and so there is no GID to send from",
		     "ip address add ADDRESS/PREFIX dev " + quote(netdev.name));
}

std::optional<Error> port_conflict()
{
	const auto inode = socket_on_roce_port();

	if (!inode)
		return std::nullopt;
	if (const auto pid = process_with_socket(*inode))
		return Error(fmt::format("UDP port 4791 is held by process {} ({})", *pid,
					 read_value("/proc/" + *pid + "/comm").value_or("ended")),
			     "kill " + *pid);
	if (exists("/sys/module/rdma_rxe"))
		return Error("UDP port 4791 is held by the module rdma_rxe",
			     "modprobe -r rdma_rxe");
	return Error("UDP port 4791 is held by a tunnel, or by another user's process",
		     "ss -ulpn sport = 4791; ip -details link | grep -B2 4791");
}

std::optional<Error> device_conflict(const std::string &netdev)
{
	for (const Device &other : list_devices()) {
		if (other.is_rove || !other.is_roce || other.netdev != netdev)
			continue;

		return Error(fmt::format("{} is a RoCE device on {} too, and may take rove's "
					 "packets and connections",
					 quote(other.name), quote(netdev)),
			     how_to_remove(other));
	}
	return std::nullopt;
}

} // namespace rovectl
