// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Linux 7.1 */
#include <rdma/ib_verbs.h>

static __maybe_unused void probe(const struct ib_device_ops *ops)
{
	ops->resize_user_cq(NULL, 0, NULL);
}
