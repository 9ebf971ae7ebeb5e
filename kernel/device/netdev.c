// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Keeps each port's state, MTU, speed and namespace in step with its netdev, under RTNL. */
#include <linux/ethtool.h>
#include <linux/if_arp.h>
#include <linux/rtnetlink.h>
#include <rdma/ib_addr.h>

#include "compat/workqueue.h"
#include "device/device.h"
#include "net/endpoint.h"

/* The speed of a netdev that does not report one. */
#define DEFAULT_SPEED	SPEED_10000

static u32 netdev_speed_mbps(struct net_device *ndev)
{
	struct ethtool_link_ksettings link;

	if (!netif_running(ndev) || __ethtool_get_link_ksettings(ndev, &link) ||
	    !link.base.speed || link.base.speed == (u32)SPEED_UNKNOWN)
		return DEFAULT_SPEED;
	return link.base.speed;
}

/*
 * The speed is read in a worker. The notifier may hold the netdev's own lock, which ethtool takes
 * since Linux 7.2.
 */
void rove_netdev_speed_work(struct work_struct *work)
{
	struct rove_device *device = container_of(work, struct rove_device, speed_work);

	rtnl_lock();
	WRITE_ONCE(device->port.speed_mbps, netdev_speed_mbps(device->ndev));
	rtnl_unlock();
}

void rove_netdev_read(struct rove_device *device)
{
	struct rove_port *port = &device->port;
	struct net_device *ndev = device->ndev;

	ASSERT_RTNL();

	WRITE_ONCE(port->mtu, iboe_get_mtu(ndev->mtu) ?: IB_MTU_256);
	queue_work(system_dfl_wq, &device->speed_work);
	WRITE_ONCE(port->admin_up, netif_running(ndev));
	WRITE_ONCE(port->active, netif_running(ndev) && netif_carrier_ok(ndev) &&
		   !port->rules.port_down);
}

static void netdev_update_port(struct rove_device *device)
{
	struct ib_event event = { .device = &device->ibdev, .element.port_num = ROVE_PORT_NUM };
	bool was_active = device->port.active;

	rove_netdev_read(device);
	if (device->port.active != was_active) {
		event.event = was_active ? IB_EVENT_PORT_ERR : IB_EVENT_PORT_ACTIVE;
		ib_dispatch_event(&event);
	}
}

/*
 * As an adapter's does, the device stays where it is when its netdev moves to another namespace.
 * ib_core replaces the GIDs, and each GID holds the UDP port in its own namespace.
 */
static void netdev_update_namespace(struct rove_device *device)
{
	u64 net_cookie = dev_net(device->ndev)->net_cookie;

	if (net_cookie == device->port.net_cookie)
		return;
	WRITE_ONCE(device->port.net_cookie, net_cookie);
	if (device->endpoint)
		rove_endpoint_put(device->endpoint);
	device->endpoint = NULL;
}

/* A link goes when its netdev does, or if it is @leaving for another reason. */
static void netdev_follow(struct net_device *ndev, bool leaving)
{
	struct ib_device *ibdev = ib_device_get_by_netdev(ndev, ROVE_RDMA_DRIVER);

	if (!ibdev)
		return;
	if (leaving || ndev->reg_state != NETREG_REGISTERED) {
		ib_unregister_device_queued(ibdev);
	} else {
		netdev_update_namespace(to_rove_device(ibdev));
		netdev_update_port(to_rove_device(ibdev));
	}
	ib_device_put(ibdev);
}

void rove_netdev_follow(struct net_device *ndev)
{
	netdev_follow(ndev, false);
}

/*
 * ib_core ignores the events of a netdev that is not Ethernet. When a port leaves such
 * a bond, the bond's GIDs would stay, and their references would keep it for ever.
 */
static bool netdev_would_leak_gids(const struct netdev_notifier_changeupper_info *change)
{
	return !change->linking && change->upper_dev->type != ARPHRD_ETHER;
}

static int netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *ndev = netdev_notifier_info_to_dev(info);

	switch (event) {
	case NETDEV_REGISTER:
	case NETDEV_UP:
	case NETDEV_DOWN:
	case NETDEV_CHANGE:
	case NETDEV_CHANGEMTU:
		netdev_follow(ndev, false);
		break;
	case NETDEV_UNREGISTER:
		/*
		 * The netdev may only be moving to another namespace, and the link then stays. But
		 * ib_core replaces the GIDs only of Ethernet netdevs, so any other link goes.
		 */
		netdev_follow(ndev, ndev->type != ARPHRD_ETHER);
		break;
	case NETDEV_CHANGEUPPER:
		netdev_follow(ndev, netdev_would_leak_gids(info));
		break;
	}
	return NOTIFY_DONE;
}

static struct notifier_block notifier = {
	.notifier_call = netdev_event,
};

int rove_netdev_init(void)
{
	int err = rove_gids_init();

	if (err)
		return err;
	err = register_netdevice_notifier(&notifier);
	if (err)
		rove_gids_exit();
	return err;
}

void rove_netdev_exit(void)
{
	unregister_netdevice_notifier(&notifier);
	rove_gids_exit();
}

/* RDMA netlink cannot say which netdev a link is on: for a VLAN it names the one beneath. */
static ssize_t netdev_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	const struct rove_device *device = to_rove_device(rdma_device_to_ibdev(dev));

	return sysfs_emit(buf, "%.*s\n", IFNAMSIZ, device->ndev->name);
}

/* What SO_NETNS_COOKIE gives in the netdev's namespace. */
static ssize_t netns_cookie_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%llu\n", to_rove_port(rdma_device_to_ibdev(dev))->net_cookie);
}

struct device_attribute rove_attr_netdev = __ATTR_RO(netdev);
struct device_attribute rove_attr_netns_cookie = __ATTR_RO(netns_cookie);
