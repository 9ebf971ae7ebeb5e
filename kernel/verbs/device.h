/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The ib_device, and the verbs that each file here gives it. */
#ifndef ROVE_VERBS_DEVICE_H
#define ROVE_VERBS_DEVICE_H

#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

#include "object/pd.h"
#include "object/port.h"

struct rove_endpoint;

struct rove_device {
	struct ib_device ibdev;
	struct rove_port port;
	/* Holds the UDP port until the netdev moves to another namespace. */
	struct rove_endpoint *endpoint;
	struct net_device *ndev;	/* held until the device has left sysfs */
	struct work_struct speed_work;	/* updates port.speed_mbps, and takes RTNL */
	struct delayed_work rules_work;	/* ends a rule that holds the port down; takes RTNL */
	atomic_t link_downed;	/* to be added to the netdev's own count of lost carriers */
};

static inline struct rove_device *to_rove_device(struct ib_device *ibdev)
{
	return container_of(ibdev, struct rove_device, ibdev);
}

static inline struct rove_port *to_rove_port(struct ib_device *ibdev)
{
	return &to_rove_device(ibdev)->port;
}

/* The strict setting applies only to programs, and never to kernel clients. */
static inline bool rove_is_strict(struct ib_device *ibdev, const struct ib_udata *udata)
{
	return udata && READ_ONCE(to_rove_port(ibdev)->settings.strict);
}

int rove_refuse_client(struct ib_device *ibdev, const char *what);
int rove_check_limit(struct ib_device *ibdev, const char *verb, const char *name, u32 value,
		     u32 least, u32 most);
struct rove_user *rove_udata_user(struct ib_device *ibdev, struct ib_udata *udata);
bool rove_may_administer(struct ib_device *ibdev);

extern const struct ib_device_ops rove_query_ops;
extern const struct ib_device_ops rove_context_ops;
extern const struct ib_device_ops rove_mr_ops;
extern const struct ib_device_ops rove_dm_ops;
extern const struct ib_device_ops rove_ah_ops;
extern const struct ib_device_ops rove_cq_ops;
extern const struct ib_device_ops rove_qp_ops;
extern const struct ib_device_ops rove_srq_ops;
extern const struct ib_device_ops rove_multicast_ops;
extern const struct ib_device_ops rove_post_ops;
extern const struct uapi_definition rove_uapi[];

#endif /* ROVE_VERBS_DEVICE_H */
