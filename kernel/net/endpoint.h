/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* UDP port 4791 of one network namespace, bound for as long as a GID is there. */
#ifndef ROVE_NET_ENDPOINT_H
#define ROVE_NET_ENDPOINT_H

#include <linux/netdevice.h>

struct rove_endpoint;

struct rove_endpoint *rove_endpoint_get(const struct net_device *ndev);
void rove_endpoint_put(struct rove_endpoint *endpoint);
int rove_endpoints_init(void);
void rove_endpoints_exit(void);

#endif /* ROVE_NET_ENDPOINT_H */
