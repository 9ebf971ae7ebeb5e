// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "host.hpp"

#include <array>
#include <climits>

#include <fcntl.h>
#include <libkmod.h>
#include <linux/mount.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>

namespace rovectl
{
namespace
{

constexpr const char *notes = "/run/rove/";

// Returns what `use` does, or -ENOENT if there is no such module.
template <typename Use> int with_module(const std::string &name, Use use)
{
	kmod_ctx *context = kmod_new(nullptr, nullptr);
	kmod_list *found = nullptr;
	int result = -ENOENT;

	if (!context)
		return -ENOMEM;
	kmod_set_log_priority(context, 0);
	if (kmod_module_new_from_lookup(context, name.c_str(), &found) == 0 && found) {
		kmod_module *module = kmod_module_get_module(found);

		result = use(module);
		kmod_module_unref(module);
		kmod_module_unref_list(found);
	}
	kmod_unref(context);
	return result;
}

// A device's folder in rdma_cm's configfs, which exists only once somebody has made it.
class CmFolder
{
public:
	explicit CmFolder(const Device &device) : mount_(mount_privately())
	{
		const std::string root = mount_ ? fmt::format("/proc/self/fd/{}", mount_.get()) :
						  "/sys/kernel/config";

		path = root + "/rdma_cm/" + device.name;
	}

	std::string traffic_class() const { return path + "/ports/1/default_roce_tos"; }

	std::string path;

private:
	// "ip netns exec" hides the usual mount. This one is in no tree, and goes with the process.
	static Descriptor mount_privately()
	{
		if (exists("/sys/kernel/config/rdma_cm"))
			return Descriptor();

		const Descriptor setup(static_cast<int>(syscall(SYS_fsopen, "configfs", 0)));

		if (!setup ||
		    syscall(SYS_fsconfig, setup.get(), FSCONFIG_CMD_CREATE, NULL, NULL, 0))
			return Descriptor();
		return Descriptor(static_cast<int>(syscall(SYS_fsmount, setup.get(), 0, 0)));
	}

	Descriptor mount_;
};

std::optional<std::string> process_with_socket(const std::string &inode)
{
	const std::string wanted = "socket:[" + inode + "]";
	std::array<char, PATH_MAX> target{};

	for (const std::string &pid : list_folder("/proc")) {
		if (!to_number(pid))
			continue;
		for (const std::string &fd : list_folder("/proc/" + pid + "/fd")) {
			const ssize_t length =
				readlink(fmt::format("/proc/{}/fd/{}", pid, fd).c_str(),
					 target.data(), target.size());

			if (length > 0 && std::string_view(target.data(), length) == wanted)
				return pid;
		}
	}
	return std::nullopt;
}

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

} // namespace

bool is_loaded(const std::string &module)
{
	return exists("/sys/module/" + module) ||
	       with_module(module, [](kmod_module *found) {
		       return kmod_module_get_initstate(found) == KMOD_MODULE_BUILTIN ? 0 : -ENOENT;
	       }) == 0;
}

bool is_installed(const std::string &module)
{
	return with_module(module, [](kmod_module *) { return 0; }) == 0;
}

void load_module(const std::string &module)
{
	const std::string what = "cannot load the module " + module;
	const int result = with_module(module, [](kmod_module *found) {
		return kmod_module_probe_insert_module(found, 0, nullptr, nullptr, nullptr,
						       nullptr);
	});

	if (result == -ENOENT && !is_installed(module))
		throw Error(what + ": it is not installed for the running kernel",
			    "apt install linux-headers-$(uname -r) rove-dkms");
	if (result == -EKEYREJECTED || result == -ENOKEY)
		throw Error(what + ": Secure Boot does not know the key that signed it",
			    "mokutil --import /var/lib/dkms/mok.pub && reboot");
	if (result < 0)
		throw os_error(what, -result);
}

void wait_for_udev(const std::string &device)
{
	constexpr int step_us = 20000, steps = 1500;
	const std::string parent = "/sys/class/infiniband/" + device + "/device";
	// udevd makes the record after it has run the rules, and has the queue while it is busy.
	const auto is_done = [&] {
		return exists("/run/udev/data/+infiniband:" + device) && !exists("/run/udev/queue");
	};

	if (!exists("/run/udev/control") || !exists("/lib/udev/rdma_rename"))
		return;
	for (int step = 0; step < steps && exists(parent) && !is_done(); step++)
		usleep(step_us);
}

std::optional<std::string> read_cm_traffic_class(const Device &device)
{
	const CmFolder folder(device);
	const bool made = mkdir(folder.path.c_str(), 0755) == 0;
	auto value = read_value(folder.traffic_class());

	if (made)
		rmdir(folder.path.c_str());
	return value;
}

// The folder stays, so that others than root can read the value.
void write_cm_traffic_class(const Device &device, const std::string &value)
{
	const CmFolder folder(device);

	if (mkdir(folder.path.c_str(), 0755) && errno != EEXIST)
		throw os_error("cannot use rdma_cm's configfs");
	write_value(folder.traffic_class(), value);
}

void forget_cm_settings(const Device &device)
{
	rmdir(CmFolder(device).path.c_str());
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

		std::array<char, PATH_MAX> path{};
		const bool is_hardware = realpath(other.file("device").c_str(), path.data());
		const std::string pci = is_hardware ? "pci/" + split(path.data(), "/").back() : "";

		return Error(
			fmt::format("{} is a RoCE device on {} too, and may take rove's packets "
				    "and connections",
				    quote(other.name), quote(netdev)),
			is_hardware ?
				fmt::format("devlink dev param set {0} name enable_roce value "
					    "false cmode driverinit && devlink dev reload {0}",
					    pci) :
				"rdma link delete " + quote(other.name));
	}
	return std::nullopt;
}

Strings recall(const std::string &name)
{
	return split(read_file(notes + name).value_or(""), "\n");
}

void remember(const std::string &name, const Strings &lines)
{
	const std::string path = notes + name, draft = path + ".new";
	const std::string text = join(lines, "\n") + "\n";

	if (lines.empty()) {
		unlink(path.c_str());
		return;
	}

	const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));

	if (!file || write(file.get(), text.data(), text.size()) != std::ssize(text) ||
	    rename(draft.c_str(), path.c_str()))
		throw os_error("cannot write " + path);
}

Descriptor lock_changes()
{
	const std::string path = notes + std::string("lock");

	if (geteuid())
		throw Error("only root can change devices");
	umask(022);
	mkdir(notes, 0755);

	// Nobody else can open it, and so nobody else can hold it.
	Descriptor lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));

	if (!lock || flock(lock.get(), LOCK_EX))
		throw os_error("cannot lock " + path);
	return lock;
}

} // namespace rovectl
