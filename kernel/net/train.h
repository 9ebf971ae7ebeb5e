/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A train is several whole RoCE packets, back to back in one UDP GSO skb, so that
 * they cross the network stack together. The NIC or the stack cuts it into frames.
 * Each packet has the ICRC for the IP header that segmentation is going to give it.
 * For a peer that such frames do not reach, rove cuts the train itself as it sends it.
 *
 *	rove_train_open()
 *	while rove_train_fits():
 *		rove_train_add(), perhaps rove_train_allow_run()
 *		rove_train_append()..., rove_train_seal()
 *	rove_train_close()
 *	rove_train_send(), with no lock held
 *
 * All of it runs in one RCU section with BHs off, and an open train holds this
 * CPU's pages. A train that finds no route, no memory or too small an MTU
 * accepts its packets all the same, and is lost like any other.
 */
#ifndef ROVE_NET_TRAIN_H
#define ROVE_NET_TRAIN_H

#include <rdma/ib_addr.h>

#include "net/direct.h"
#include "proto/run.h"

/*
 * A train has at most as many packets as GRO merges, and as many bytes as fit in 64 KiB with all
 * headers.
 */
#define ROVE_TRAIN_MAX_PACKETS	64
#define ROVE_TRAIN_MAX_BYTES	65000

/* What to do if the neighbour table lacks the train's next hop. */
enum rove_next_hop {
	ROVE_NEXT_HOP_TRUST,	/* do not even look */
	ROVE_NEXT_HOP_ASK,
	ROVE_NEXT_HOP_AWAIT,	/* ask, and refuse the train as a full queue would */
};

struct rove_train {
	struct rove_counters __percpu *counters;
	struct rove_flow *flow;
	struct rove_class class;
	bool charged;		/* the skb is charged to its flow's socket */
	bool as_frames;		/* rove cuts it into frames, and not the stack */
	bool checksum;		/* a single frame is to have a UDP checksum */
	u8 next_hop;		/* enum rove_next_hop */
	u32 packets;
	u32 max_packets;
	u32 bytes;		/* of sealed packets, from BTH to ICRC */
	u32 segment_len;	/* of the first packet; only the last may be shorter */
	u32 last_psn;

	/* Of the first packet or, once rove_train_send() has failed, the first that it dropped. */
	u32 first_psn;
	bool begins_message;

	/* Valid once a packet is added. skb is NULL if the train is lost. */
	struct sk_buff *skb;
	struct net *net;
	struct rove_direct *direct;	/* NULL if the train goes through the stack */
	u32 wire_len;		/* of the packet being built */
	u32 pad_len;
	u32 payload_left;
	/* Payload bytes that may follow this packet's, in further packets of its run. */
	u32 run_bytes;
	struct rove_run run;
	u8 *room;		/* where the next room_len bytes go */
	u32 room_len;
	struct page_frag *page;	/* the page of the room; not yet a fragment of the skb */
	struct rove_icrc_headers headers;
	struct rove_crc32 crc;
};

void rove_train_open(struct rove_train *train, struct rove_flow *flow,
		     struct rove_counters __percpu *counters, struct rove_class class,
		     u32 max_packets);
void rove_train_add(struct rove_train *train, const struct rove_packet *pkt);
void rove_train_allow_run(struct rove_train *train, u32 most);
void rove_train_append(struct rove_train *train, const void *data, u32 len, bool may_lend);
void rove_train_seal(struct rove_train *train);
void rove_train_close(struct rove_train *train, bool checksum);
bool rove_train_send(struct rove_train *train);

/* Counts so many of the train's @packets and @bytes, which have left in one skb. */
static inline void rove_train_count_sent(const struct rove_train *train, u32 packets, u32 bytes)
{
	rove_counters_add(train->counters, ROVE_TX_PACKETS, packets);
	rove_counters_add(train->counters, ROVE_TX_BYTES, bytes);
	if (packets > 1)
		rove_counters_add(train->counters, ROVE_TX_TRAINS, 1);
	else if (!train->flow->connected && rdma_is_multicast_addr(&train->flow->path.remote))
		rove_counters_add(train->counters, ROVE_TX_MULTICAST, 1);
}

/* Segmentation needs all packets to have one length, except that the last may be shorter. */
static inline bool rove_train_fits(const struct rove_train *train, const struct rove_packet *pkt)
{
	u32 wire_len;

	if (!train->packets)
		return true;
	wire_len = rove_packet_wire_len(pkt);
	return train->packets < train->max_packets && wire_len <= train->segment_len &&
	       train->bytes + wire_len <= ROVE_TRAIN_MAX_BYTES;
}

#endif /* ROVE_NET_TRAIN_H */
