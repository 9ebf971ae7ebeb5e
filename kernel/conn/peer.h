/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What all of a port's QPs to one address, in one traffic class, have in common:
 * a congestion window, and whether trains fail. So a thousand of them load the network as
 * one flow does, and a new one starts with what the others have learnt.
 */
#ifndef ROVE_CONN_PEER_H
#define ROVE_CONN_PEER_H

#include "conn/cwnd.h"

struct rove_peer {
	struct rove_cwnd cwnd;
	/* A QP has found that trains fail. Until then, others that have no proof do not try. */
	u64 no_trains_until_ns;

	/* Written under the lock of the table of peers. */
	struct hlist_node link;
	u32 qps;
};

struct rove_peer *rove_peer_get(const struct rove_port *port, const struct rove_path *path);
void rove_peer_put(struct rove_peer *peer);

#endif /* ROVE_CONN_PEER_H */
