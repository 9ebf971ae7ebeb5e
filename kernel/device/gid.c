// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* ib_core makes a GID of each address on the netdev and on those stacked above it. */
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <rdma/ib_cache.h>

#include "device/device.h"
#include "net/endpoint.h"
#include "net/gid.h"

/*
 * The netdev whose addresses ib_core collects. It credits those of a VLAN to
 * the netdev underneath, so a device that named the VLAN would get none.
 */
static struct net_device *get_netdev(struct ib_device *ibdev, u32 port_num)
{
	struct net_device *ndev = to_rove_device(ibdev)->ndev;

	if (is_vlan_dev(ndev))
		ndev = vlan_dev_real_dev(ndev);
	dev_hold(ndev);
	return ndev;
}

static int add_gid(const struct ib_gid_attr *attr, void **context)
{
	/* The entry is not in the table yet, so nothing can change it. */
	struct net_device *ndev = rcu_dereference_protected(attr->ndev, true);
	struct rove_gid *gid = kzalloc(sizeof(*gid), GFP_KERNEL);
	int err;

	if (!gid)
		return -ENOMEM;

	gid->endpoint = rove_endpoint_get(ndev);
	if (IS_ERR(gid->endpoint)) {
		err = PTR_ERR(gid->endpoint);
		kfree(gid);
		return err;
	}

	gid->port = to_rove_port(attr->device);
	gid->ndev = ndev;
	if (rdma_read_gid_l2_fields(attr, &gid->vlan_id, NULL))
		gid->vlan_id = ROVE_NO_VLAN;
	rcu_read_lock();
	rove_address_init(&gid->address, &attr->gid, ndev);
	rcu_read_unlock();

	rove_gid_add(gid);
	*context = gid;
	return 0;
}

static int del_gid(const struct ib_gid_attr *attr, void **context)
{
	struct rove_gid *gid = *context;

	rove_gid_remove(gid);
	rove_endpoint_put(gid->endpoint);
	kfree_rcu(gid, rcu);
	return 0;
}

const struct ib_device_ops rove_gid_ops = {
	.get_netdev = get_netdev,
	.add_gid = add_gid,
	.del_gid = del_gid,
};

/*
 * ib_core follows the addresses of Ethernet netdevs only. For the others it can
 * be asked to look again, which adds GIDs but removes none.
 */
struct rescan {
	struct work_struct work;
	struct ib_device *ibdev;	/* holds off its unregistration */
};

static void rescan_work(struct work_struct *work)
{
	struct rescan *rescan = container_of(work, struct rescan, work);

	rdma_roce_rescan_device(rescan->ibdev);
	ib_device_put(rescan->ibdev);
	kfree(rescan);
}

static struct workqueue_struct *rescan_queue;

/* IPv6 calls this in atomic context. */
static int address_event(struct net_device *ndev, unsigned long event)
{
	struct ib_device *ibdev;
	struct rescan *rescan;

	if (event != NETDEV_UP || ndev->type == ARPHRD_ETHER)
		return NOTIFY_DONE;
	ibdev = ib_device_get_by_netdev(ndev, ROVE_RDMA_DRIVER);
	if (!ibdev)
		return NOTIFY_DONE;

	rescan = kmalloc(sizeof(*rescan), GFP_ATOMIC);
	if (!rescan) {
		ib_device_put(ibdev);
		return NOTIFY_DONE;
	}
	rescan->ibdev = ibdev;
	INIT_WORK(&rescan->work, rescan_work);
	queue_work(rescan_queue, &rescan->work);
	return NOTIFY_DONE;
}

static int ipv4_event(struct notifier_block *block, unsigned long event, void *address)
{
	return address_event(((struct in_ifaddr *)address)->ifa_dev->dev, event);
}

static int ipv6_event(struct notifier_block *block, unsigned long event, void *address)
{
	return address_event(((struct inet6_ifaddr *)address)->idev->dev, event);
}

static struct notifier_block ipv4_notifier = { .notifier_call = ipv4_event };
static struct notifier_block ipv6_notifier = { .notifier_call = ipv6_event };

int rove_gids_init(void)
{
	rescan_queue = alloc_ordered_workqueue("rove_gids", 0);
	if (!rescan_queue)
		return -ENOMEM;
	register_inetaddr_notifier(&ipv4_notifier);
	if (IS_ENABLED(CONFIG_IPV6))
		register_inet6addr_notifier(&ipv6_notifier);
	return 0;
}

void rove_gids_exit(void)
{
	if (IS_ENABLED(CONFIG_IPV6))
		unregister_inet6addr_notifier(&ipv6_notifier);
	unregister_inetaddr_notifier(&ipv4_notifier);
	destroy_workqueue(rescan_queue);
}
