/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The entry points from the host, for main.c and for each other. */
#ifndef ROVE_DEVICE_DEVICE_H
#define ROVE_DEVICE_DEVICE_H

#include <rove/abi.h>

#include "verbs/device.h"

#define ROVE_RDMA_DRIVER	((enum rdma_driver_id)ROVE_DRIVER_ID)

/* link.c */
void rove_links_init(void);
void rove_links_exit(void);

/* netdev.c */
int rove_netdev_init(void);
void rove_netdev_exit(void);
void rove_netdev_read(struct rove_device *device);
void rove_netdev_speed_work(struct work_struct *work);
void rove_netdev_follow(struct net_device *ndev);
extern struct device_attribute rove_attr_netdev;
extern struct device_attribute rove_attr_netns_cookie;

/* gid.c */
int rove_gids_init(void);
void rove_gids_exit(void);
void rove_gid_count_stray(const struct sk_buff *skb);

/* inject.c */
void rove_inject_rules_work(struct work_struct *work);
extern struct device_attribute rove_attr_inject;

/* sysfs.c */
void rove_sysfs_init(void);

extern const struct ib_device_ops rove_gid_ops;
extern const struct ib_device_ops rove_pma_ops;
extern const struct ib_device_ops rove_stats_ops;
extern const struct ib_device_ops rove_sysfs_ops;

#endif /* ROVE_DEVICE_DEVICE_H */
