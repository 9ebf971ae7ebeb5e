/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* An address handle: a path that a send WQE can name by number. */
#ifndef ROVE_OBJECT_AH_H
#define ROVE_OBJECT_AH_H

#include <rove/abi.h>

#include "object/path.h"
#include "object/pd.h"
#include "object/port.h"

/* Constant once published. It is not part of its ib_ah, as ib_core frees that without RCU. */
struct rove_ah {
	u32 id;
	const struct ib_pd *pd;		/* only ever compared, like the next */
	const struct rove_user *user;
	struct rove_path path;
	struct rcu_head rcu;
};

struct rove_ah *rove_ah_create(struct rove_port *port, struct rove_pd *pd,
			       const struct rdma_ah_attr *attr, bool by_user, gfp_t gfp);
void rove_ah_destroy(struct rove_port *port, struct rove_ah *ah);
bool rove_ah_copy_path(struct rove_port *port, const struct ib_pd *pd,
		       const struct rove_send_wqe *wr, struct rove_path *path);

#endif /* ROVE_OBJECT_AH_H */
