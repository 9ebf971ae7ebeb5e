// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The doctor's check of /etc/rove/rove.conf, and of whether the host is what it describes.
#pragma once

#include "doctor/finding.hpp"

namespace rovectl
{

struct ConfigReport {
	Findings findings;	  // only what is amiss
	bool adds_device = false; // "rovectl apply" would add one
};

ConfigReport diagnose_config();

} // namespace rovectl
