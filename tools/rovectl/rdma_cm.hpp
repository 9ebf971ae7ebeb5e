// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The default traffic class of a device's rdma_cm connections, which is set through configfs.
#pragma once

#include "rdma.hpp"

namespace rovectl
{

// Users other than root can read it only while the device has a folder in configfs.
std::optional<std::string> read_cm_traffic_class(const Device &device);
void write_cm_traffic_class(const Device &device, const std::string &value);
// The folder goes by the device's name, and would outlive a deletion or a rename.
void remove_cm_folder(const Device &device);

} // namespace rovectl
