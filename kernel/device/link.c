// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* "rdma link add" and "rdma link delete". */
#include <linux/etherdevice.h>
#include <linux/if_arp.h>
#include <linux/jhash.h>
#include <linux/pci.h>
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

	cancel_delayed_work_sync(&device->rules_work);
	cancel_work_sync(&device->speed_work);
	dev_put(device->ndev);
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

static const struct ib_device_ops *const all_ops[] = {
	&link_ops, &rove_compat_ops, &rove_gid_ops, &rove_stats_ops, &rove_pma_ops, &rove_sysfs_ops,
	&rove_query_ops, &rove_context_ops, &rove_mr_ops, &rove_dm_ops, &rove_ah_ops, &rove_cq_ops,
	&rove_qp_ops, &rove_srq_ops, &rove_multicast_ops, &rove_post_ops,
};

/* Kernel clients tell devices apart by GUID, and VLANs, bonds and bridges borrow their MAC. */
static __be64 make_guid(const struct rove_device *device, const struct net_device *ndev)
{
	u8 eui[sizeof(__be64)], mac[ETH_ALEN];
	__be64 guid;

	if (ndev->type == ARPHRD_ETHER)
		memcpy(mac, ndev->dev_addr, sizeof(mac));
	else
		eth_random_addr(mac);
	addrconf_addr_eui48(eui, mac);
	if (ndev->addr_assign_type != NET_ADDR_PERM && ndev->addr_assign_type != NET_ADDR_RANDOM) {
		u32 hash = jhash_2words(ndev->ifindex, device->port.net_cookie, 0);

		eui[3] = hash >> 8;
		eui[4] = hash;
	}
	memcpy(&guid, eui, sizeof(guid));
	return guid;
}

/*
 * Libraries find a device's NUMA node and place in the machine through its
 * parent. SMC-R takes any parent for a PCI device, so no other kind will do.
 * The NIC outlasts the link, because its netdev waits for our reference.
 */
static struct device *pci_parent(struct net_device *ndev)
{
	struct device *parent = ndev->dev.parent;

	if (parent && parent->bus && !strcmp(parent->bus->name, "virtio"))
		parent = parent->parent;
	return parent && dev_is_pci(parent) ? parent : NULL;
}

static int prepare_device(struct rove_device *device, struct net_device *ndev, struct net *net)
{
	struct ib_device *ibdev = &device->ibdev;
	struct rove_endpoint *endpoint;
	size_t i;
	int err;

	for (i = 0; i < ARRAY_SIZE(all_ops); i++)
		ib_set_device_ops(ibdev, all_ops[i]);
	ibdev->driver_def = rove_uapi;
	ib_mark_name_assigned_by_user(ibdev);
	ibdev->node_type = RDMA_NODE_IB_CA;
	ibdev->phys_port_cnt = 1;
	ibdev->num_comp_vectors = num_possible_cpus();
	strscpy(ibdev->node_desc, "rove software RoCEv2", sizeof(ibdev->node_desc));

	/* In exclusive mode, ib_core would show the device to the first namespace alone. */
	if (!rdma_dev_access_netns(ibdev, net))
		rove_ib_device_set_net(ibdev, net);
	device->port.net_cookie = net->net_cookie;
	dev_hold(ndev);
	device->ndev = ndev;
	atomic_set(&device->link_downed, -atomic_read(&ndev->carrier_down_count));
	INIT_WORK(&device->speed_work, rove_netdev_speed_work);
	INIT_DELAYED_WORK(&device->rules_work, rove_inject_rules_work);

	err = rove_port_init(&device->port, ibdev);
	if (err)
		return err;

	rtnl_lock();
	ibdev->dev.parent = pci_parent(ndev);
	ibdev->node_guid = make_guid(device, ndev);
	rove_netdev_read(device);
	rtnl_unlock();
	flush_work(&device->speed_work);

	/* Each GID also binds the UDP port, but it could not tell the user of a failure. */
	endpoint = rove_endpoint_get(ndev);
	if (endpoint == ERR_PTR(-EADDRINUSE))
		netdev_err(ndev, "rove: UDP port 4791 is taken in this namespace; is rdma_rxe loaded?\n");
	if (IS_ERR(endpoint))
		return PTR_ERR(endpoint);
	device->endpoint = endpoint;

	return ib_device_set_netdev(ibdev, ndev, ROVE_PORT_NUM);
}

static int register_device(const char *name, struct net_device *ndev, struct net *net, bool has_v1)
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
	device->port.has_v1 = has_v1;
	/* With no DMA device, kernel clients give us virtual addresses. */
	err = prepare_device(device, ndev, net) ?: ib_register_device(&device->ibdev, name, NULL);
	if (err)
		ib_dealloc_device(&device->ibdev);
	/* ib_core gives this error for a name that is taken. */
	return err == -ENFILE ? -EEXIST : err;
}

static int link_add(const char *name, struct net_device *ndev, bool has_v1)
{
	struct net *net;
	int err;

	/* tun and WireGuard have no link layer. */
	if (ndev->type != ARPHRD_ETHER && ndev->type != ARPHRD_LOOPBACK &&
	    ndev->type != ARPHRD_NONE) {
		netdev_err(ndev, "rove: not an Ethernet, loopback, tun or WireGuard device\n");
		return -EOPNOTSUPP;
	}

	rcu_read_lock();
	net = maybe_get_net(dev_net(ndev));
	rcu_read_unlock();
	if (!net)
		return -ENODEV;

	mutex_lock(&newlink_lock);
	err = register_device(name, ndev, net, has_v1);
	mutex_unlock(&newlink_lock);
	put_net(net);
	if (err)
		return err;

	/* Read the netdev's state again, as its events could not find the device until now. */
	rtnl_lock();
	rove_netdev_follow(ndev);
	rtnl_unlock();
	return 0;
}

static int newlink(const char *name, struct net_device *ndev)
{
	return link_add(name, ndev, false);
}

static int newlink_with_v1(const char *name, struct net_device *ndev)
{
	if (ndev->type == ARPHRD_ETHER)
		return link_add(name, ndev, true);
	netdev_err(ndev, "rove: RoCEv1 needs an Ethernet device\n");
	return -EOPNOTSUPP;
}

/* ib_core passes a new link no option but its type. */
static struct rdma_link_ops link_types[] = {
	{ .type = "rove", .newlink = newlink },
	{ .type = "rove_v1", .newlink = newlink_with_v1 },
};

void rove_links_init(void)
{
	rdma_link_register(&link_types[0]);
	rdma_link_register(&link_types[1]);
}

void rove_links_exit(void)
{
	rdma_link_unregister(&link_types[0]);
	rdma_link_unregister(&link_types[1]);
	ib_unregister_driver(ROVE_RDMA_DRIVER);
}

MODULE_ALIAS_RDMA_LINK("rove");
MODULE_ALIAS_RDMA_LINK("rove_v1");
