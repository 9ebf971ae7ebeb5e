/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Finds out whether trains reach a peer, for one direction of one QP.
 *
 * A train has UDP checksums, which a peer may refuse. Its ICRCs assume that
 * segmentation counts the IP ID up, which a NIC may not do, or not for every train.
 * Either fault loses the same packet of train after train, which chance does not.
 * So one train at a time is watched, for as long as the QP lives:
 *
 *	it arrives whole		trains of its size are proven
 *	a packet of it is lost		a strike, if that is the same packet as last time
 *	3 strikes, or 8 if proven	send single packets for a while
 *
 * The caller supplies the time and serializes calls.
 */
#ifndef ROVE_PROTO_GSO_PROBE_H
#define ROVE_PROTO_GSO_PROBE_H

#include "proto/psn.h"

/* The smallest train that every NIC cuts by itself. Drivers leave smaller ones to the stack. */
#define ROVE_GSO_NIC_SIZE	3U

/* All zeros is a path on which no train has been tried. */
struct rove_gso_probe {
	/* The watched train. Its size is 0 if there is none. */
	u32 first_psn;
	u32 end_psn;
	u8 size;
	bool probed;		/* some of it has been sent twice, so an ACK proves nothing */

	bool has_sent;
	u32 sent_end;		/* one past the highest PSN of any train */
	bool in_use;		/* a train has been sent since the last sign of loss */
	u8 proven;		/* the largest size that has arrived */

	u8 strikes;
	u8 clearing_size;	/* a train this large that arrives wipes them out */
	u32 lost_psn;		/* at the latest strike, with its place in that train */
	u32 from_first;
	u32 from_end;

	u8 failures;
	u64 retry_ns;		/* no trains before this time, unless it is 0 */
};

void rove_gso_probe_watch(struct rove_gso_probe *probe, u32 first_psn, u32 last_psn, u32 size);
void rove_gso_probe_pass(struct rove_gso_probe *probe);
bool rove_gso_probe_on_loss(struct rove_gso_probe *probe, u32 psn, u64 now_ns);
bool rove_gso_probe_on_silence(struct rove_gso_probe *probe, u32 psn, u64 now_ns);

static inline bool rove_gso_allowed(struct rove_gso_probe *probe, u64 now_ns)
{
	if (unlikely(probe->retry_ns) && now_ns >= probe->retry_ns)
		probe->retry_ns = 0;
	return !probe->retry_ns;
}

/*
 * Drivers leave a train of two (mlx5), or of segments under 64 bytes (i40e, ice), for the
 * stack to cut. Those say nothing about the NIC, so a larger train is watched instead.
 */
static inline void rove_gso_probe_on_train(struct rove_gso_probe *probe, u32 first_psn,
					   u32 last_psn, u32 packets, u32 segment_len)
{
	u32 size = segment_len < 64 ? 2 : packets;

	probe->in_use = true;
	if (size > probe->size)
		rove_gso_probe_watch(probe, first_psn, last_psn, size);
	if (!probe->has_sent || rove_psn_before(probe->sent_end, last_psn + 1))
		probe->sent_end = last_psn + 1;
	probe->has_sent = true;
}

/* The peer has every packet before @end_psn. */
static inline void rove_gso_probe_on_ack(struct rove_gso_probe *probe, u32 end_psn)
{
	if (probe->size && !rove_psn_before(end_psn, probe->end_psn))
		rove_gso_probe_pass(probe);
}

/* The watched train is to be sent again, so an ACK would prove nothing. */
static inline void rove_gso_probe_cancel(struct rove_gso_probe *probe)
{
	probe->size = 0;
}

#endif /* ROVE_PROTO_GSO_PROBE_H */
