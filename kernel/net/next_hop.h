/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * An adapter learns its next hop's MAC address once. rove depends on the host's neighbour
 * table, which may forget it at any time, and then asks for it only once a second.
 */
#ifndef ROVE_NET_NEXT_HOP_H
#define ROVE_NET_NEXT_HOP_H

#include <linux/skbuff.h>

bool rove_next_hop_is_due(struct sk_buff *skb);

#endif /* ROVE_NET_NEXT_HOP_H */
