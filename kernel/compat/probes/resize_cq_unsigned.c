// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Linux 7.1 */
#include <rdma/ib_verbs.h>

static __maybe_unused void probe(struct ib_device_ops *ops,
				 int (*resize)(struct ib_cq *, unsigned int, struct ib_udata *))
{
	ops->resize_user_cq = resize;
}
