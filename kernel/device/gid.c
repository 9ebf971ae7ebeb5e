// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* ib_core makes a GID of each address on the netdev and on those stacked above it. */
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/udp.h>
#include <rdma/ib_cache.h>

#include "compat/rdma.h"
#include "device/device.h"
#include "net/endpoint.h"
#include "net/frame.h"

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
	gid->address.is_v1 = attr->gid_type == IB_GID_TYPE_ROCE;

	rove_gid_add(gid);
	rcu_assign_pointer(gid->port->addresses[attr->index], &gid->address);
	*context = gid;
	return 0;
}

static int del_gid(const struct ib_gid_attr *attr, void **context)
{
	struct rove_gid *gid = *context;

	RCU_INIT_POINTER(gid->port->addresses[attr->index], NULL);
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
 * Counts @skb, which is addressed to no GID. If its netdev has no device either, UDP's counter
 * takes it.
 */
void rove_gid_count_stray(const struct sk_buff *skb)
{
	struct ib_device *ibdev = ib_device_get_by_netdev(rove_frame_netdev(skb), ROVE_RDMA_DRIVER);
	struct rove_owner nobody = {};
	u32 packets = skb_is_gso(skb) ? skb_shinfo(skb)->gso_segs ?: 1 : 1;

	if (!ibdev) {
		SNMP_ADD_STATS(dev_net(skb->dev)->mib.udp_statistics, UDP_MIB_NOPORTS, packets);
		return;
	}
	nobody.port = to_rove_port(ibdev);
	rove_count_add(nobody.port, ROVE_RX_NO_GID, packets);
	if (rove_frame_is_ipv4(skb))
		rove_why(&nobody, ROVE_ERR_NO_GID,
			 "a packet from %pI4 is for %pI4, which is no GID here",
			 &ip_hdr(skb)->saddr, &ip_hdr(skb)->daddr);
	else
		rove_why(&nobody, ROVE_ERR_NO_GID,
			 "a packet from %pI6c is for %pI6c, which is no GID here",
			 &ipv6_hdr(skb)->saddr, &ipv6_hdr(skb)->daddr);
	ib_device_put(ibdev);
}

/* ib_core follows the addresses of Ethernet netdevs only. For the others it has to be told. */
struct rescan {
	struct work_struct work;
	struct ib_device *ibdev;	/* holds off its unregistration */
	bool has_gone;
	union ib_gid gid;
};

static void rescan_work(struct work_struct *work)
{
	struct rescan *rescan = container_of(work, struct rescan, work);

	if (rescan->has_gone)
		rove_ib_remove_gid(rescan->ibdev, &rescan->gid,
				   to_rove_device(rescan->ibdev)->ndev);
	/*
	 * Rescan also after a removal, as the netdev may have the address a second time, with
	 * another prefix.
	 */
	rdma_roce_rescan_device(rescan->ibdev);
	ib_device_put(rescan->ibdev);
	kfree(rescan);
}

static struct workqueue_struct *rescan_queue;

/* IPv6 calls this in atomic context. */
static int address_event(struct net_device *ndev, unsigned long event, const struct in6_addr *ip)
{
	struct ib_device *ibdev;
	struct rescan *rescan;

	if (ndev->type == ARPHRD_ETHER)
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
	rescan->has_gone = event == NETDEV_DOWN;
	memcpy(&rescan->gid, ip, sizeof(*ip));
	INIT_WORK(&rescan->work, rescan_work);
	queue_work(rescan_queue, &rescan->work);
	return NOTIFY_DONE;
}

static int ipv4_event(struct notifier_block *block, unsigned long event, void *address)
{
	const struct in_ifaddr *ifa = address;
	struct in6_addr ip;

	ipv6_addr_set_v4mapped(ifa->ifa_address, &ip);
	return address_event(ifa->ifa_dev->dev, event, &ip);
}

static int ipv6_event(struct notifier_block *block, unsigned long event, void *address)
{
	const struct inet6_ifaddr *ifa = address;

	return address_event(ifa->idev->dev, event, &ifa->addr);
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
