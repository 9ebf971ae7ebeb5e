// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * GRO does not merge an adapter's frames, which have no UDP checksum and may have any IP IDs. So
 * once such frames have passed the firewall, each CPU collects them in a list for each flow. The
 * transport takes a list as it takes a train: with one look-up, one lock and one ACK.
 *
 * The lists are delivered by a NAPI instance of rove's own, which the kernel polls as soon as the
 * NIC's poll has ended. The frames between two of its polls are called a round.
 *
 * Rounds also show when this CPU cannot keep up. A long round has found a queue in the NIC, and if
 * long rounds follow each other without a pause, that queue is not draining. An adapter has no
 * window to stop it, and would overflow the queue. So its frames then count as marked with CE.
 */
#include <linux/etherdevice.h>

#include "net/merge.h"
#include "net/rx.h"

#define FLOWS		8
/* A packet that is shorter than this ends its message, whatever the path MTU is. */
#define FULL_PACKET	(ROVE_BTH_LEN + 256 + ROVE_ICRC_LEN)
#define LONG_ROUND	(NAPI_POLL_WEIGHT / 2)
/* A CPU is behind after so many frames in long rounds, which is the size of a small ring. */
#define BEHIND_FRAMES	256
/* The time between two rounds is a pause if it is at least this fraction of the earlier round. */
#define PAUSE_DIVISOR	4

struct flow {
	struct sk_buff *first;	/* or NULL */
	struct sk_buff *last;
	u32 frames;
	/* The GID may go before the list is delivered, so that is looked up again. */
	struct rove_address local;
	struct in6_addr remote;
};

/* Belongs to its CPU, with BHs off. PREEMPT_RT preempts such code, so it merges nothing. */
struct merger {
	struct napi_struct napi;
	struct flow flows[FLOWS];
	u32 round;		/* frames that have come from a NIC's queue in this round */
	u32 unbroken;		/* frames in the long rounds just before this one */
	u64 began_ns;		/* when this round began */
	u64 pause_ns;		/* a round that begins after this time follows a pause */
};

static struct merger __percpu *mergers __read_mostly;
/* A netdev for the NAPI instances, which is never registered. */
static struct net_device *napi_owner;

static bool merge_is_behind(const struct merger *merger)
{
	return merger->round && merger->unbroken >= BEHIND_FRAMES;
}

static void merge_flush(const struct merger *merger, struct flow *flow)
{
	const struct rove_gid *gid = rove_gid_find(&flow->local, NULL);
	struct sk_buff *frames = flow->first;

	/* Sending an ACK may lead back into this file, so the flow is let go of first. */
	flow->first = NULL;
	if (likely(gid))
		rove_rx_deliver(frames, gid, &flow->remote, merge_is_behind(merger));
	else
		kfree_skb_list_reason(frames, SKB_DROP_REASON_NO_SOCKET);
}

/* The frames of a list share their traffic class, and all that the ICRC covers but the IP ID. */
static bool merge_is_of_flow(const struct flow *flow, const struct sk_buff *skb,
			     const struct rove_gid *gid, const struct in6_addr *remote)
{
	const struct sk_buff *first = flow->first;

	return rove_address_equal(&flow->local, &gid->address) &&
	       ipv6_addr_equal(&flow->remote, remote) &&
	       udp_hdr(skb)->source == udp_hdr(first)->source &&
	       rove_frame_traffic_class(skb) == rove_frame_traffic_class(first) &&
	       (!rove_frame_is_ipv4(skb) || ip_hdr(skb)->frag_off == ip_hdr(first)->frag_off);
}

/* Counts a frame that has come by a NIC's queue. Return: whether it is part of a flood. */
static bool merge_count(struct merger *merger)
{
	if (!merger->round++) {
		merger->began_ns = ktime_get_ns();
		if (merger->began_ns > merger->pause_ns)
			merger->unbroken = 0;
	}
	return merger->unbroken || merger->round >= LONG_ROUND;
}

/*
 * Should @skb wait for more of its flow? While it does, another CPU may poll the NIC and overtake
 * it. That is rare, and RC recovers from it, but UC would lose a message.
 */
static bool merge_should_begin(const struct sk_buff *skb, bool is_flood)
{
	u32 offset = rove_frame_bth_offset(skb);
	const u8 *opcode;
	u8 copy, service;

	if (!is_flood && skb->len - offset < FULL_PACKET)
		return false;
	opcode = skb_header_pointer(skb, offset, sizeof(copy), &copy);
	if (!opcode)
		return false;
	service = *opcode & ROVE_SERVICE_MASK;
	return (service == ROVE_SERVICE_RC || service == ROVE_SERVICE_XRC) &&
	       (is_flood || !(rove_opcode_traits(*opcode) & ROVE_IS_LAST));
}

/* Return: whether @skb has been put in a list. If not, no earlier frame of its flow is in one. */
static bool merge_add(struct merger *merger, struct sk_buff *skb, const struct rove_gid *gid,
		      const struct in6_addr *remote)
{
	struct flow *flow = &merger->flows[ntohs(udp_hdr(skb)->source) % FLOWS];
	bool is_frame = !skb_is_gso(skb), is_flood;

	while (flow->first && (!is_frame || flow->frames == NAPI_POLL_WEIGHT ||
			       !merge_is_of_flow(flow, skb, gid, remote)))
		merge_flush(merger, flow);
	if (!is_frame)
		return false;

	is_flood = rove_frame_napi_id(skb) && merge_count(merger);
	if (is_flood && !flow->first)
		napi_schedule(&merger->napi);
	if (flow->first) {
		flow->last->next = skb;
	} else if (merge_should_begin(skb, is_flood)) {
		*flow = (struct flow){ .first = skb, .local = gid->address, .remote = *remote };
		napi_schedule(&merger->napi);
	} else {
		return false;
	}
	flow->last = skb;
	flow->frames++;
	return true;
}

/* Consumes @skb, which has passed the checks of IP and UDP. Call under RCU with BHs off. */
void rove_merge_rcv(struct sk_buff *skb, struct net *net)
{
	struct in6_addr remote;
	const struct rove_gid *gid = rove_rx_admit(skb, net, &remote);
	struct merger *merger = raw_cpu_ptr(mergers);

	if (gid && (IS_ENABLED(CONFIG_PREEMPT_RT) || !merge_add(merger, skb, gid, &remote)))
		rove_rx_deliver(skb, gid, &remote, merge_is_behind(merger));
}

static void merge_end_long_round(struct merger *merger)
{
	u64 now_ns = ktime_get_ns();

	merger->unbroken = min_t(u32, merger->unbroken + merger->round, BEHIND_FRAMES);
	merger->pause_ns = now_ns + (now_ns - merger->began_ns) / PAUSE_DIVISOR;
}

static int merge_poll(struct napi_struct *napi, int budget)
{
	struct merger *merger = container_of(napi, struct merger, napi);
	struct flow *flow;

	if (merger->round < LONG_ROUND)
		merger->unbroken = 0;
	rcu_read_lock();
	for (flow = merger->flows; flow < merger->flows + FLOWS; flow++)
		if (flow->first)
			merge_flush(merger, flow);
	rcu_read_unlock();

	if (merger->round >= LONG_ROUND)
		merge_end_long_round(merger);
	merger->round = 0;
	/* If a frame has been added meanwhile, this has the poll repeated. */
	napi_complete(napi);
	return 0;
}

int rove_merge_init(void)
{
	int cpu;

	napi_owner = alloc_etherdev(0);
	if (!napi_owner)
		return -ENOMEM;
	mergers = alloc_percpu(struct merger);
	if (!mergers) {
		free_netdev(napi_owner);
		return -ENOMEM;
	}
	for_each_possible_cpu(cpu) {
		struct napi_struct *napi = &per_cpu_ptr(mergers, cpu)->napi;

		set_bit(NAPI_STATE_NO_BUSY_POLL, &napi->state);
		netif_napi_add(napi_owner, napi, merge_poll);
		napi_enable(napi);
	}
	return 0;
}

/* Call once no frame can come. A NAPI instance is disabled only after its last poll. */
void rove_merge_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		napi_disable(&per_cpu_ptr(mergers, cpu)->napi);
		__netif_napi_del(&per_cpu_ptr(mergers, cpu)->napi);
	}
	/* The last poll of an instance may not have returned yet. */
	synchronize_net();
	free_percpu(mergers);
	free_netdev(napi_owner);
}
