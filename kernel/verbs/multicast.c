// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "net/group.h"
#include "verbs/device.h"

/* The device holds its netdev until its last QP is gone. */
static struct net_device *own_netdev(struct ib_device *ibdev)
{
	return rcu_dereference_protected(ibdev->port_data[ROVE_PORT_NUM].netdev, true);
}

static int attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	return rove_group_attach(to_rove_port(ibqp->device), own_netdev(ibqp->device), gid,
				 ibqp->qp_num);
}

static int detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	return rove_group_detach(to_rove_port(ibqp->device), own_netdev(ibqp->device), gid,
				 ibqp->qp_num);
}

const struct ib_device_ops rove_multicast_ops = {
	.attach_mcast = attach_mcast,
	.detach_mcast = detach_mcast,
};
