// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Linux 6.12, until 6.17 adds a parameter */
#include <rdma/ib_verbs.h>

static __maybe_unused void probe(const struct ib_device_ops *ops, struct uverbs_attr_bundle *attrs)
{
	ops->reg_user_mr_dmabuf(NULL, 0, 0, 0, 0, 0, attrs);
}
