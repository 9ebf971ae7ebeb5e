/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * UC and UD have no ACKs, so they cannot find out whether trains reach their peer. They send trains
 * only if something else shows that they do: an RC QP between the same two addresses, or a path
 * that has no NIC on it and ends at a rove device.
 */
#ifndef ROVE_NET_EVIDENCE_H
#define ROVE_NET_EVIDENCE_H

#include "object/path.h"

void rove_evidence_set(const struct rove_path *path, u32 packets);
u32 rove_evidence_quota(const struct rove_path *path, bool trusted, u32 packets_if_queued);

#endif /* ROVE_NET_EVIDENCE_H */
