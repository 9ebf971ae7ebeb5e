// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Linux 6.17 */
#include <rdma/ib_verbs.h>

static __maybe_unused void probe(const struct ib_device_ops *ops)
{
	ops->reg_user_mr(NULL, 0, 0, 0, 0, NULL, NULL);
}
