// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Linux 7.1 */
#include <rdma/ib_verbs.h>

typedef int (*resize_fn)(struct ib_cq *cq, unsigned int entries, struct ib_udata *udata);

static __maybe_unused resize_fn probe(const struct ib_device_ops *ops)
{
	return ops->resize_user_cq;
}
