/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What all of a port's QPs to one address, in one traffic class, have in common:
 * a congestion window. So a thousand of them load the network as one flow does,
 * and a new one starts with what the others have learnt. share.h divides it.
 */
#ifndef ROVE_CONN_PEER_H
#define ROVE_CONN_PEER_H

#include <linux/spinlock.h>

#include "object/port.h"

struct rove_peer {
	spinlock_t lock;	/* taken with BHs off, after a QP's; guards this group */
	u32 charged;		/* packets of all the QPs, in flight or granted */
	bool takes_turns;	/* QPs are waiting, or the window is paced */
	bool urgent_went_last;
	u64 heard_ns;		/* when it last acknowledged something */
	u64 sampled_ns;		/* when a packet was last timed */
	u64 next_ns;		/* when pacing lets the next packet go */
	struct list_head waiting;
	struct list_head urgent;
	struct rove_cc cc;

	/* Fixed. */
	const struct rove_port *port;
	u32 auto_target_ns;
	struct rove_path path;	/* without a flow label or a hop limit */

	/* Written under the lock of the table of peers. */
	struct hlist_node link;
	u32 qps;
};

struct rove_peer *rove_peer_get(const struct rove_port *port, const struct rove_path *path);
void rove_peer_put(struct rove_peer *peer);
void rove_peers_init(void);

/* @peer is all zeros. */
static inline void rove_peer_init(struct rove_peer *peer, const struct rove_port *port,
				  u32 auto_target_ns)
{
	spin_lock_init(&peer->lock);
	INIT_LIST_HEAD(&peer->waiting);
	INIT_LIST_HEAD(&peer->urgent);
	rove_cc_start(&peer->cc, rove_cc_chosen(&port->settings.cc));
	peer->port = port;
	peer->auto_target_ns = auto_target_ns;
}

#endif /* ROVE_CONN_PEER_H */
