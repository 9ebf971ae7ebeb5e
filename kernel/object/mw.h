/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A memory window: a key that lends part of a pinned MR to a peer. */
#ifndef ROVE_OBJECT_MW_H
#define ROVE_OBJECT_MW_H

#include <rove/abi.h>

#include "object/key.h"

struct rove_mw {
	struct ib_mw ibmw;
	struct rove_key *key;
};

static inline struct rove_mw *to_rove_mw(struct ib_mw *ibmw)
{
	return container_of(ibmw, struct rove_mw, ibmw);
}

int rove_mw_init(struct rove_mw *mw, struct rove_port *port);
void rove_mw_release(struct rove_mw *mw, struct rove_port *port);
bool rove_mw_bind(struct rove_port *port, const struct ib_pd *pd, u32 qpn,
		  const struct rove_send_bind *request);

#endif /* ROVE_OBJECT_MW_H */
