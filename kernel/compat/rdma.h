/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Differences in ib_core between kernels. HAVE_<NAME> is defined if
 * probes/<name>.c compiles; stable kernels backport too much to go by version.
 */
#ifndef ROVE_COMPAT_RDMA_H
#define ROVE_COMPAT_RDMA_H

#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

#include "compat/probed.h"

/* The structure that the last argument of ops.create_cq points to. */
#ifdef HAVE_CREATE_CQ_BUNDLE
#define rove_create_cq_arg uverbs_attr_bundle
#define rove_create_cq_udata(arg) ({				\
	struct uverbs_attr_bundle *__attrs = (arg);		\
	__attrs ? &__attrs->driver_udata : NULL;		\
})
#else
#define rove_create_cq_arg ib_udata
#define rove_create_cq_udata(arg) (arg)
#endif

/* Device capabilities that user space can be told of only where ib_core knows them. */
#ifdef HAVE_FLUSH
#define ROVE_PLACEMENT_CAPS	(IB_DEVICE_FLUSH_GLOBAL | IB_DEVICE_ATOMIC_WRITE)
#else
#define ROVE_PLACEMENT_CAPS	0
#endif

#ifndef HAVE_NAME_ASSIGNED_BY_USER
static inline void ib_mark_name_assigned_by_user(struct ib_device *ibdev)
{
}
#endif

#endif /* ROVE_COMPAT_RDMA_H */
