/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ROVE_NET_MERGE_H
#define ROVE_NET_MERGE_H

#include <linux/skbuff.h>

void rove_merge_rcv(struct sk_buff *skb, struct net *net);
int rove_merge_init(void);
void rove_merge_exit(void);

#endif /* ROVE_NET_MERGE_H */
