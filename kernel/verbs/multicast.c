// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "net/mcast.h"
#include "verbs/device.h"

static int attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct rove_device *device = to_rove_device(ibqp->device);

	return rove_mcast_attach(&device->port, device->ndev, gid, ibqp->qp_num,
				 !ibqp->uobject || rove_may_use_netdev(device->ndev));
}

static int detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	return rove_mcast_detach(to_rove_port(ibqp->device), gid, ibqp->qp_num);
}

const struct ib_device_ops rove_multicast_ops = {
	.attach_mcast = attach_mcast,
	.detach_mcast = detach_mcast,
};
