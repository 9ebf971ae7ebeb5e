/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * RoCEv1 has an EtherType of its own, and a GRH where RoCEv2 has IP and UDP:
 *
 *	| Ethernet | GRH | BTH ... payload | ICRC |
 *
 * A GRH is laid out as an IPv6 header, so the rest of rove reads it as one. There are no
 * routes, no trains and no ECN, and ib_core has found the peer's MAC address.
 */
#ifndef ROVE_NET_V1_H
#define ROVE_NET_V1_H

#include <linux/if_ether.h>
#include <linux/skbuff.h>

#include "object/path.h"

#define ROVE_V1_HEADER_LEN	sizeof(struct ipv6hdr)

struct net_device *rove_v1_netdev(const struct rove_path *path);
void rove_v1_put_grh(struct sk_buff *skb, const struct rove_path *path, u8 traffic_class);
void rove_v1_address(struct sk_buff *skb, const struct rove_path *path, struct net_device *ndev);
int rove_v1_xmit(struct sk_buff *skb);
bool rove_v1_accept(struct sk_buff *skb);

static inline bool rove_frame_is_v1(const struct sk_buff *skb)
{
	return skb->protocol == htons(ETH_P_IBOE);
}

#endif /* ROVE_NET_V1_H */
