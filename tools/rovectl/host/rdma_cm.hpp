// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The defaults of a device's rdma_cm connections, which are set through configfs.
#pragma once

#include <array>

#include "host/rdma.hpp"

namespace rovectl
{

inline constexpr std::array cm_keys{"cm_traffic_class", "cm_roce_mode"};

// Users other than root can read them only while the device has a folder in configfs.
std::optional<std::string> read_cm_setting(const Device &device, const std::string &key);
void write_cm_setting(const Device &device, const std::string &key, const std::string &value);
// The folder goes by the device's name, and would outlive a deletion or a rename.
void remove_cm_folder(const Device &device);

} // namespace rovectl
