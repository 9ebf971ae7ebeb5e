// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What rovectl needs of the host besides netlink: modules, configfs, udev and its own memory.
#pragma once

#include "rdma.hpp"

namespace rovectl
{

bool is_loaded(const std::string &module);
bool is_installed(const std::string &module);
void load_module(const std::string &module);
// rdma-core's udev rule renames a new device that has a PCI parent. Waits until it has, or has not.
void wait_for_udev(const std::string &device);

// The traffic class of rdma_cm's connections. Only root can always read it.
std::optional<std::string> read_cm_traffic_class(const Device &device);
void write_cm_traffic_class(const Device &device, const std::string &value);
void forget_cm_settings(const Device &device);

// Who has UDP port 4791 in this namespace, if anybody has, as the error that it would cause.
std::optional<Error> port_conflict();
// Another driver's RoCE device on this netdev, likewise.
std::optional<Error> device_conflict(const std::string &netdev);

// Notes in /run/rove, which last until the next boot. Anybody may read them.
Strings recall(const std::string &name);
// No lines remove the note.
void remember(const std::string &name, const Strings &lines);
// Keeps other rovectl processes from changing anything. It needs root.
Descriptor lock_changes();

} // namespace rovectl
