// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Linux 6.15 */
#include <rdma/ib_verbs.h>

static __maybe_unused void probe(const struct ib_device_ops *ops)
{
	ops->counter_unbind_qp(NULL, 1);
}
