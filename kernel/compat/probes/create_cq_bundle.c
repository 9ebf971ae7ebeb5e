// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Linux 6.11 */
#include <rdma/ib_verbs.h>

static __maybe_unused void probe(const struct ib_device_ops *ops, struct uverbs_attr_bundle *attrs)
{
	ops->create_cq(NULL, NULL, attrs);
}
