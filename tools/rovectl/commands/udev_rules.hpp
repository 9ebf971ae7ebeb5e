// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The udev rules that apply a netdev's section of rove.conf when the netdev appears. They are made
// from the file's headings, so that nothing runs for other netdevs, such as containers' veths.
#pragma once

#include "commands/config.hpp"
#include "commands/transaction.hpp"

namespace rovectl
{

// Does nothing unless this is the file that is applied at boot, in the host's network namespace.
void write_udev_rules(Transaction &transaction, const ConfigFile &file);

} // namespace rovectl
