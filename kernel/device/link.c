// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* "rdma link add" and "rdma link delete". */
#include <linux/if_arp.h>
#include <linux/jhash.h>
#include <linux/rtnetlink.h>
#include <net/addrconf.h>
#include <rdma/rdma_netlink.h>

#include "compat/rdma.h"
#include "device/device.h"
#include "net/endpoint.h"

/* Makes the check for an existing link and the registration one step. */
static DEFINE_MUTEX(newlink_lock);

/* ib_core also calls this for a device that never got registered. */
static void dealloc_driver(struct ib_device *ibdev)
{
	struct rove_device *device = to_rove_device(ibdev);

	if (device->endpoint)
		rove_endpoint_put(device->endpoint);
	/* The GIDs are gone; wait for the packets that found the port through one. */
	synchronize_net();
	rove_port_release(&device->port);
}

static const struct ib_device_ops link_ops = {
	.owner = THIS_MODULE,
	.driver_id = ROVE_RDMA_DRIVER,
	.uverbs_abi_ver = ROVE_ABI_VERSION,
	.dealloc_driver = dealloc_driver,
};

/* Kernel clients tell devices apart by GUID, and VLANs, bonds and bridges borrow their MAC. */
static __be64 make_guid(const struct rove_device *device, const struct net_device *ndev)
{
	u8 eui[sizeof(__be64)];
	__be64 guid;

	addrconf_addr_eui48(eui, ndev->dev_addr);
	if (ndev->addr_assign_type != NET_ADDR_PERM && ndev->addr_assign_type != NET_ADDR_RANDOM) {
		u32 hash = jhash_2words(ndev->ifindex, device->net_cookie, 0);

		eui[3] = hash >> 8;
		eui[4] = hash;
	}
	memcpy(&guid, eui, sizeof(guid));
	return guid;
}

static int prepare_device(struct rove_device *device, struct net_device *ndev)
{
	struct ib_device *ibdev = &device->ibdev;
	struct rove_endpoint *endpoint;
	int err;

	ib_set_device_ops(ibdev, &link_ops);
	ib_set_device_ops(ibdev, &rove_gid_ops);
	ib_set_device_ops(ibdev, &rove_stats_ops);
	ib_set_device_ops(ibdev, &rove_sysfs_ops);
	rove_verbs_attach(ibdev);
	ib_mark_name_assigned_by_user(ibdev);
	ibdev->node_type = RDMA_NODE_IB_CA;
	ibdev->phys_port_cnt = 1;
	ibdev->num_comp_vectors = num_possible_cpus();
	strscpy(ibdev->node_desc, "rove software RoCEv2", sizeof(ibdev->node_desc));

	err = rove_port_init(&device->port);
	if (err)
		return err;

	rtnl_lock();
	device->net_cookie = dev_net(ndev)->net_cookie;
	ibdev->node_guid = make_guid(device, ndev);
	rove_netdev_read(&device->port, ndev);
	rtnl_unlock();

	/* Each GID does this too, but could not tell the user of a failure. */
	endpoint = rove_endpoint_get(ndev);
	if (endpoint == ERR_PTR(-EADDRINUSE))
		netdev_err(ndev, "rove: UDP port 4791 is taken in this namespace; is rdma_rxe loaded?\n");
	if (IS_ERR(endpoint))
		return PTR_ERR(endpoint);
	device->endpoint = endpoint;

	return ib_device_set_netdev(ibdev, ndev, ROVE_PORT_NUM);
}

static int register_device(const char *name, struct net_device *ndev)
{
	struct ib_device *existing = ib_device_get_by_netdev(ndev, ROVE_RDMA_DRIVER);
	struct rove_device *device;
	int err;

	if (existing) {
		ib_device_put(existing);
		return -EEXIST;
	}

	device = ib_alloc_device(rove_device, ibdev);
	if (!device)
		return -ENOMEM;
	/* With no DMA device, kernel clients give us virtual addresses. */
	err = prepare_device(device, ndev) ?: ib_register_device(&device->ibdev, name, NULL);
	if (err)
		ib_dealloc_device(&device->ibdev);
	/* ib_core's word for a name that is taken. */
	return err == -ENFILE ? -EEXIST : err;
}

static int newlink(const char *name, struct net_device *ndev)
{
	int err;

	if (ndev->type != ARPHRD_ETHER) {
		netdev_err(ndev, "rove: not an Ethernet device\n");
		return -EOPNOTSUPP;
	}

	mutex_lock(&newlink_lock);
	err = register_device(name, ndev);
	mutex_unlock(&newlink_lock);
	if (err)
		return err;

	/* Until now, the netdev's events could not find the device. */
	rtnl_lock();
	rove_netdev_follow(ndev);
	rtnl_unlock();
	return 0;
}

static struct rdma_link_ops link_type = {
	.type = "rove",
	.newlink = newlink,
};

void rove_links_init(void)
{
	rdma_link_register(&link_type);
}

void rove_links_exit(void)
{
	rdma_link_unregister(&link_type);
	ib_unregister_driver(ROVE_RDMA_DRIVER);
}

MODULE_ALIAS_RDMA_LINK("rove");
