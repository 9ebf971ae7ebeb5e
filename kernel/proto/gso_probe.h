/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Finds out whether trains reach a peer, for one direction of one QP.
 *
 * A train has UDP checksums, which a peer may refuse. Its ICRCs assume that
 * segmentation counts the IP ID up, which a NIC may not do. Either way its second
 * packet is lost. So the second packet of the first train is the test:
 *
 *	UNTESTED --train sent--> TESTING --that packet is acknowledged--> CONFIRMED
 *	    ^                       |
 *	    `--pause-- FAILED <-----' it is lost: send single packets
 *
 * The caller supplies the time and serializes calls.
 */
#ifndef ROVE_PROTO_GSO_PROBE_H
#define ROVE_PROTO_GSO_PROBE_H

#include <linux/types.h>

enum rove_gso_state {
	ROVE_GSO_UNTESTED,
	ROVE_GSO_TESTING,
	ROVE_GSO_CONFIRMED,
	ROVE_GSO_FAILED,
};

/* All zeros is UNTESTED. */
struct rove_gso_probe {
	enum rove_gso_state state;
	u32 test_psn;
	u32 failures;
	u64 retry_ns;
};

void rove_gso_probe_retry(struct rove_gso_probe *probe, u64 now_ns);
void rove_gso_probe_on_train(struct rove_gso_probe *probe, u32 second_psn);
void rove_gso_probe_on_ack(struct rove_gso_probe *probe, u32 end_psn);
bool rove_gso_probe_on_loss(struct rove_gso_probe *probe, u32 psn, u64 now_ns);
void rove_gso_probe_cancel(struct rove_gso_probe *probe);

/* Have trains been sent since the last fallback? */
static inline bool rove_gso_in_use(const struct rove_gso_probe *probe)
{
	return probe->state == ROVE_GSO_TESTING || probe->state == ROVE_GSO_CONFIRMED;
}

#endif /* ROVE_PROTO_GSO_PROBE_H */
