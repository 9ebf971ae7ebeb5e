// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Linux 6.14 */
#include <rdma/ib_verbs.h>

static __maybe_unused void probe(const struct ib_device_ops *ops)
{
	ops->report_port_event(NULL, NULL, 0);
}
