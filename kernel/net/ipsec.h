/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The room that IPsec takes in a frame. The IP layer does the rest, as for any UDP packet. */
#ifndef ROVE_NET_IPSEC_H
#define ROVE_NET_IPSEC_H

#include <net/xfrm.h>

#include "object/port.h"

enum ib_mtu rove_ipsec_port_mtu(const struct rove_port *port, const struct net_device *ndev);

/* Return: the longest IP packet that still fits @ndev_mtu once @dst has transformed it. */
static inline u32 rove_ipsec_route_mtu(const struct dst_entry *dst, u32 ndev_mtu)
{
	return unlikely(dst_xfrm(dst)) ? xfrm_state_mtu(dst_xfrm(dst), ndev_mtu) : ndev_mtu;
}

#endif /* ROVE_NET_IPSEC_H */
