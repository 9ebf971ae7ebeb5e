/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What "strict" knows of a pinned MR: whether the process still has its pages at their address. */
#ifndef ROVE_STRICT_SHADOW_H
#define ROVE_STRICT_SHADOW_H

#include "mem/key.h"

#ifdef CONFIG_INFINIBAND_ON_DEMAND_PAGING
int rove_shadow_attach(struct rove_key *key, struct rove_port *port, unsigned long start,
		       bool is_newly_pinned);
void rove_shadow_free(struct rove_shadow *shadow);

/* Offsets count from the start of the MR. */
void rove_shadow_on_use(struct rove_shadow *shadow, u64 offset, u32 len, u32 qpn, bool by_peer);
bool rove_shadow_on_post(struct rove_shadow *shadow, u64 offset, u32 len, u32 qpn);
#else
#define rove_shadow_attach(...)		0
#define rove_shadow_free(...)		do { } while (0)
#define rove_shadow_on_use(...)		do { } while (0)
#define rove_shadow_on_post(...)	false
#endif

#endif /* ROVE_STRICT_SHADOW_H */
