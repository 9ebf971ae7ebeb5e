/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Watches the buffers of one work queue, from each request's post until rove uses them. */
#ifndef ROVE_STRICT_WATCH_H
#define ROVE_STRICT_WATCH_H

#include "diag/journal.h"
#include "object/rq.h"

/* What is known of a request from its post. */
struct rove_mark {
	u32 index;		/* in the ring */
	bool is_unchecked;
	u32 bytes;		/* that the sum covers */
	u32 sum;
	u64 addr;		/* of the first of those bytes */
	u64 landings;		/* the position of their log */
};

struct rove_watch {
	struct rove_port *port;
	const struct ib_pd *pd;
	struct rove_ring *ring;
	u32 max_sge;
	bool has_receives;	/* set before the first is marked */

	struct mutex post_lock;	/* serializes the doorbells, and guards posted */
	u32 posted;		/* the requests before this one have been marked */

	spinlock_t lock;	/* taken with BHs off, under a QP's; guards the marks */
	u32 depth;		/* the ring's, before any resize */
	struct rove_mark marks[];
};

struct rove_watch *rove_watch_create(struct rove_port *port, const struct ib_pd *pd,
				     struct rove_ring *ring, u32 max_sge);

/* A doorbell holds post_lock, and calls rove_watch_mark() while rove_watch_next() gives a slot. */
const void *rove_watch_next(struct rove_watch *watch);
u32 rove_watch_mark(struct rove_watch *watch, const struct rove_sge *sges, u32 count, u32 qpn);
void rove_watch_mark_receives(struct rove_watch *watch, u32 qpn);

bool rove_watch_has_changed(struct rove_watch *watch, u32 index, const struct rove_sge *sges,
			    u32 len);
void rove_watch_check_receive(struct rove_watch *watch, const struct rove_owner *owner,
			      const struct rove_recv *recv);

#endif /* ROVE_STRICT_WATCH_H */
