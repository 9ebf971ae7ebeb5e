/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Does to outgoing packets what a port's rules ask for. */
#ifndef ROVE_NET_INJECT_H
#define ROVE_NET_INJECT_H

#include "net/train.h"

bool rove_inject_send(struct rove_train *train);
void rove_inject_init(void);
void rove_inject_exit(void);

/* In place of rove_train_send(). While there are rules, senders make trains of one packet. */
static inline bool rove_train_send_or_inject(struct rove_train *train, const struct rove_port *port)
{
	return rove_rules_in_use(&port->rules) ? rove_inject_send(train) : rove_train_send(train);
}

#endif /* ROVE_NET_INJECT_H */
