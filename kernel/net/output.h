/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Hands skbs to the IP layer, and has the sockets that this takes. */
#ifndef ROVE_NET_OUTPUT_H
#define ROVE_NET_OUTPUT_H

#include <net/sock.h>

int rove_output_init(void);
void rove_output_exit(void);
struct socket *rove_account_open(void);
int rove_output(struct net *net, struct sk_buff *skb, bool is_ipv4);

#endif /* ROVE_NET_OUTPUT_H */
