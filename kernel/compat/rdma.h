/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Makes an older ib_core look like the newest. HAVE_<NAME> is defined if
 * probes/<name>.c compiles; vendors backport too much to go by version.
 */
#ifndef ROVE_COMPAT_RDMA_H
#define ROVE_COMPAT_RDMA_H

#include <rdma/ib_cache.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

#include "compat/probed.h"

/* Operations that only some kernels have, and in which rove has nothing to do. */
extern const struct ib_device_ops rove_compat_ops;

/*
 * rove's operations are named after their members of ib_device_ops, and have the
 * newest parameters. These macros rewrite their definitions to the older ones.
 */
#ifndef HAVE_COUNTER_PORT
#define counter_bind_qp(counter, qp, ...)	counter_bind_qp(counter, qp)
#define counter_unbind_qp(qp, ...)		counter_unbind_qp(qp)
#endif

#ifndef HAVE_REG_MR_DMAH
#define reg_user_mr(pd, start, length, iova, access, ...) \
	reg_user_mr(pd, start, length, iova, access, struct ib_udata *udata)
#ifdef HAVE_REG_DMABUF_BUNDLE
#define reg_user_mr_dmabuf(pd, offset, length, iova, fd, access, ...) \
	reg_user_mr_dmabuf(pd, offset, length, iova, fd, access, struct uverbs_attr_bundle *attrs)
#else
#define reg_user_mr_dmabuf(pd, offset, length, iova, fd, access, ...) \
	reg_user_mr_dmabuf(pd, offset, length, iova, fd, access, struct ib_udata *udata)
#endif
#endif

#ifndef HAVE_RESIZE_USER_CQ
#define resize_user_cq		resize_cq
#define resize_cq(cq, ...)	resize_cq(cq, int entries, struct ib_udata *udata)
#elif !defined(HAVE_RESIZE_CQ_UNSIGNED)
#define resize_user_cq(cq, ...)	resize_user_cq(cq, int entries, struct ib_udata *udata)
#endif

#ifdef HAVE_CREATE_CQ_BUNDLE
static inline struct ib_udata *rove_create_cq_udata(struct uverbs_attr_bundle *attrs)
{
	return attrs ? &attrs->driver_udata : NULL;
}
#else
#define create_cq(cq, attr, ...)	create_cq(cq, attr, struct ib_udata *given_udata)
#define rove_create_cq_udata(...)	given_udata
#endif

/* Device capabilities that user space can be told of only where ib_core knows them. */
#ifdef HAVE_FLUSH
#define ROVE_PLACEMENT_CAPS	(IB_DEVICE_FLUSH_GLOBAL | IB_DEVICE_ATOMIC_WRITE)
#else
#define ROVE_PLACEMENT_CAPS	0
#endif

/* Before registration. Only recent kernels have a call for this, so use ib_core's own field. */
static inline void rove_ib_device_set_net(struct ib_device *ibdev, struct net *net)
{
	write_pnet(&ibdev->coredev.rdma_net, net);
}

/*
 * ib_core can be asked only to remove all of a netdev's GIDs. Adding the others again would
 * change their indexes, so this one is first given to a netdev that has no other.
 * Before Linux 6.13 it cannot be asked at all, and the GID stays.
 */
static inline void rove_ib_remove_gid(struct ib_device *ibdev, const union ib_gid *gid,
				      struct net_device *ndev)
{
#ifdef HAVE_DEL_NETDEV_GIDS
	const struct ib_gid_attr *attr =
		rdma_find_gid_by_port(ibdev, gid, IB_GID_TYPE_ROCE_UDP_ENCAP, 1, ndev);

	if (IS_ERR(attr))
		return;
	rcu_assign_pointer(((struct ib_gid_attr *)attr)->ndev, blackhole_netdev);
	roce_del_all_netdev_gids(ibdev, 1, blackhole_netdev);
	rdma_put_gid_attr(attr);
#endif
}

#ifndef HAVE_UMEM_GET_VA
#define ib_umem_get_va	ib_umem_get
#endif

#ifndef HAVE_NAME_ASSIGNED_BY_USER
static inline void ib_mark_name_assigned_by_user(struct ib_device *ibdev)
{
}
#endif

#endif /* ROVE_COMPAT_RDMA_H */
