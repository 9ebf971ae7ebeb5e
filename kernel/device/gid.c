// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* ib_core makes a GID of each address on the netdev and on those stacked above it. */
#include <rdma/ib_cache.h>

#include "device/device.h"
#include "net/endpoint.h"
#include "net/source.h"

static bool is_own_netdev(struct ib_device *ibdev, struct net_device *ndev)
{
	return rcu_access_pointer(ibdev->port_data[ROVE_PORT_NUM].netdev) == ndev;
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

	rove_source_add(source, is_own_netdev(attr->device, ndev));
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
	.add_gid = add_gid,
	.del_gid = del_gid,
};
