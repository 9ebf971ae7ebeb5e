// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* ib_core makes a GID of each address on the netdev and on those stacked above it. */
#include <linux/if_vlan.h>
#include <rdma/ib_cache.h>

#include "device/device.h"
#include "net/endpoint.h"
#include "net/source.h"

/*
 * The netdev whose addresses ib_core collects. It credits those of a VLAN to
 * the netdev underneath, so a device that named the VLAN would get none.
 */
static struct net_device *get_netdev(struct ib_device *ibdev, u32 port_num)
{
	struct net_device *ndev;

	rcu_read_lock();
	ndev = rcu_dereference(ibdev->port_data[port_num].netdev);
	if (ndev && is_vlan_dev(ndev))
		ndev = vlan_dev_real_dev(ndev);
	dev_hold(ndev);
	rcu_read_unlock();
	return ndev;
}

static int add_gid(const struct ib_gid_attr *attr, void **context)
{
	/* The entry is not in the table yet, so nothing can change it. */
	struct net_device *ndev = rcu_dereference_protected(attr->ndev, true);
	struct rove_source *source = kzalloc(sizeof(*source), GFP_KERNEL);
	int err;

	if (!source)
		return -ENOMEM;

	source->endpoint = rove_endpoint_get(ndev);
	if (IS_ERR(source->endpoint)) {
		err = PTR_ERR(source->endpoint);
		kfree(source);
		return err;
	}

	source->port = to_rove_port(attr->device);
	source->ndev = ndev;
	if (rdma_read_gid_l2_fields(attr, &source->vlan_id, NULL))
		source->vlan_id = ROVE_NO_VLAN;
	rcu_read_lock();
	rove_address_init(&source->address, &attr->gid, ndev);
	rcu_read_unlock();

	rove_source_add(source);
	*context = source;
	return 0;
}

static int del_gid(const struct ib_gid_attr *attr, void **context)
{
	struct rove_source *source = *context;

	rove_source_remove(source);
	rove_endpoint_put(source->endpoint);
	kfree_rcu(source, rcu);
	return 0;
}

const struct ib_device_ops rove_gid_ops = {
	.get_netdev = get_netdev,
	.add_gid = add_gid,
	.del_gid = del_gid,
};
