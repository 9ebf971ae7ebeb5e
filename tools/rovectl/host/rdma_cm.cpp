// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "host/rdma_cm.hpp"

#include <linux/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

namespace rovectl
{
namespace
{

// A device's folder in rdma_cm's configfs. The kernel does not create it: mkdir() does. That is
// used here instead of std::filesystem, which takes no mode for a new folder.
class CmFolder
{
public:
	explicit CmFolder(const Device &device) : mount_(mount_privately())
	{
		const std::string root = mount_ ? fmt::format("/proc/self/fd/{}", mount_.get()) :
						  "/sys/kernel/config";

		path = root + "/rdma_cm/" + device.name;
	}

	std::string file(const std::string &key) const
	{
		return path + "/ports/1/default_roce_" + (key == "cm_roce_mode" ? "mode" : "tos");
	}

	std::string path;

private:
	// "ip netns exec" mounts a new /sys, which hides configfs. In that case, make a detached
	// mount, which no other process sees and which goes away with its descriptor.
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

} // namespace

std::optional<std::string> read_cm_setting(const Device &device, const std::string &key)
{
	const CmFolder folder(device);
	const bool made = mkdir(folder.path.c_str(), 0755) == 0;
	auto value = read_value(folder.file(key));

	if (made)
		rmdir(folder.path.c_str());
	// The kernel says "IB/RoCE v1" or "RoCE v2".
	return value && key == "cm_roce_mode" ? value->substr(value->rfind('v') + 1) : value;
}

// The folder is left in place, so that users other than root can read the value.
void write_cm_setting(const Device &device, const std::string &key, const std::string &value)
{
	const CmFolder folder(device);

	if (mkdir(folder.path.c_str(), 0755) && errno != EEXIST)
		throw os_error("cannot use rdma_cm's configfs");
	write_value(folder.file(key), key != "cm_roce_mode" ? value :
				      value == "1"	    ? "IB/RoCE v1" :
							      "RoCE v2");
}

void remove_cm_folder(const Device &device)
{
	rmdir(CmFolder(device).path.c_str());
}

} // namespace rovectl
