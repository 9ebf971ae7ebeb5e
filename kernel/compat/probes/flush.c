// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Linux 6.2 */
#include <rdma/ib_verbs.h>

static __maybe_unused void probe(struct ib_device_attr *attr)
{
	attr->device_cap_flags = IB_DEVICE_FLUSH_GLOBAL | IB_DEVICE_ATOMIC_WRITE;
}
