/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Spares the IPv4 packets of a busy flow their route look-up, as early demux does for TCP. */
#ifndef ROVE_NET_INROUTE_H
#define ROVE_NET_INROUTE_H

#include <linux/skbuff.h>

/* Call with BHs off, for a UDP packet whose header is in the skb's head. */
void rove_inroute_apply(struct sk_buff *skb, const struct net *net);
void rove_inroute_learn(struct sk_buff *skb, const struct net *net);
void rove_inroutes_exit(void);

#endif /* ROVE_NET_INROUTE_H */
