/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A device can send to itself while lo is down, as it is in a new namespace. */
#ifndef ROVE_NET_LOOPBACK_H
#define ROVE_NET_LOOPBACK_H

#include <linux/skbuff.h>

int rove_loopback_xmit(struct net *net, struct sk_buff *skb);

#endif /* ROVE_NET_LOOPBACK_H */
