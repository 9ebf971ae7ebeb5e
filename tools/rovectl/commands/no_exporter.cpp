// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Takes the place of exporter.cpp in a build without prometheus-cpp.
#include "base.hpp"
#include "commands/exporter.hpp"

namespace rovectl
{

void serve_metrics(const std::string & /*listen*/)
{
	throw Error("this rovectl was built without the exporter, which needs prometheus-cpp; "
		    "node_exporter's infiniband collector has the standard counters",
		    "make install-tool EXPORTER=yes");
}

} // namespace rovectl
