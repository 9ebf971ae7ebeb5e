/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * UC and UD cannot find out whether trains reach their peer, so they go by what else shows
 * it: an RC QP between the same two addresses, or a path with no NIC on it that ends at rove.
 */
#ifndef ROVE_NET_EVIDENCE_H
#define ROVE_NET_EVIDENCE_H

#include "object/path.h"

void rove_evidence_set(const struct rove_path *path, u32 packets);
u32 rove_evidence_quota(const struct rove_path *path, bool trusted, u32 packets_if_queued);

#endif /* ROVE_NET_EVIDENCE_H */
