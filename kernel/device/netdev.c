// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Keeps each port's state, MTU and speed in step with its netdev. All under RTNL. */
#include <linux/ethtool.h>
#include <linux/rtnetlink.h>
#include <rdma/ib_addr.h>

#include "device/device.h"

/* For a netdev that does not say. */
#define DEFAULT_SPEED	SPEED_10000

static u32 speed_mbps(struct net_device *ndev)
{
	struct ethtool_link_ksettings link;

	if (!netif_running(ndev) || __ethtool_get_link_ksettings(ndev, &link) ||
	    !link.base.speed || link.base.speed == (u32)SPEED_UNKNOWN)
		return DEFAULT_SPEED;
	return link.base.speed;
}

void rove_netdev_read(struct rove_port *port, struct net_device *ndev)
{
	ASSERT_RTNL();

	WRITE_ONCE(port->mtu, iboe_get_mtu(ndev->mtu) ?: IB_MTU_256);
	WRITE_ONCE(port->speed_mbps, speed_mbps(ndev));
	WRITE_ONCE(port->admin_up, netif_running(ndev));
	WRITE_ONCE(port->active, netif_running(ndev) && netif_carrier_ok(ndev));
}

static void update_port(struct rove_device *device, struct net_device *ndev)
{
	struct ib_event event = { .device = &device->ibdev, .element.port_num = ROVE_PORT_NUM };
	bool was_active = device->port.active;

	rove_netdev_read(&device->port, ndev);
	if (device->port.active != was_active) {
		event.event = was_active ? IB_EVENT_PORT_ERR : IB_EVENT_PORT_ACTIVE;
		ib_dispatch_event(&event);
	}
}

/* A link goes when its netdev does, or moves to another namespace. */
static void follow(struct net_device *ndev, bool leaving)
{
	struct ib_device *ibdev = ib_device_get_by_netdev(ndev, ROVE_RDMA_DRIVER);
	struct rove_device *device;

	if (!ibdev)
		return;

	device = to_rove_device(ibdev);
	if (leaving || dev_net(ndev)->net_cookie != device->net_cookie)
		ib_unregister_device_queued(ibdev);
	else
		update_port(device, ndev);
	ib_device_put(ibdev);
}

void rove_netdev_follow(struct net_device *ndev)
{
	follow(ndev, ndev->reg_state != NETREG_REGISTERED);
}

static int netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	switch (event) {
	case NETDEV_UP:
	case NETDEV_DOWN:
	case NETDEV_CHANGE:
	case NETDEV_CHANGEMTU:
	case NETDEV_UNREGISTER:
		follow(netdev_notifier_info_to_dev(info), event == NETDEV_UNREGISTER);
		break;
	}
	return NOTIFY_DONE;
}

static struct notifier_block notifier = {
	.notifier_call = netdev_event,
};

int rove_netdev_init(void)
{
	return register_netdevice_notifier(&notifier);
}

void rove_netdev_exit(void)
{
	unregister_netdevice_notifier(&notifier);
}
