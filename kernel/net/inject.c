// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Drops, duplicates, corrupts, delays and marks outgoing packets, for "rovectl inject". A packet
 * that is held back keeps no reference to its route or its port, as either may go meanwhile.
 */
#include <linux/slab.h>
#include <net/inet_ecn.h>

#include "compat/hrtimer.h"
#include "net/inject.h"

#define MAX_HELD	4096

struct held_packet {
	struct list_head link;
	struct sk_buff *skb;
	struct rove_path path;
	u64 due_ns;
	const void *overtaker;	/* the flow whose next packet releases it sooner; only compared */
};

static DEFINE_SPINLOCK(held_lock);	/* taken with BHs off; guards these three */
static LIST_HEAD(held);			/* sorted by due_ns */
static u32 held_count;
static struct hrtimer held_timer;

static void held_send(struct held_packet *packet)
{
	struct sk_buff *skb = packet->skb;
	struct net *net;

	rcu_read_lock();
	if (rove_frame_reroute(skb, &packet->path, &net))
		rove_frame_xmit(net, skb);
	else
		kfree_skb(skb);
	rcu_read_unlock();
	kfree(packet);
}

/* Sends the held packets that are due, and those that @flow has just overtaken. */
static void held_release(const void *flow)
{
	struct held_packet *packet, *next;
	u64 now_ns = ktime_get_ns();
	LIST_HEAD(due);

	spin_lock(&held_lock);
	list_for_each_entry_safe(packet, next, &held, link) {
		if (packet->due_ns > now_ns && !(flow && packet->overtaker == flow))
			continue;
		list_move_tail(&packet->link, &due);
		held_count--;
	}
	if (held_count)
		hrtimer_start(&held_timer,
			      list_first_entry(&held, struct held_packet, link)->due_ns,
			      HRTIMER_MODE_ABS_SOFT);
	spin_unlock(&held_lock);

	list_for_each_entry_safe(packet, next, &due, link)
		held_send(packet);
}

static enum hrtimer_restart held_timer_fn(struct hrtimer *timer)
{
	held_release(NULL);
	return HRTIMER_NORESTART;
}

/* Return: false if there is no room, and so the packet must go now. */
static bool held_add(struct rove_train *train, u32 wait_us, bool until_overtaken)
{
	struct held_packet *other, *packet = kmalloc(sizeof(*packet), GFP_NOWAIT | __GFP_NOWARN);
	bool added;

	if (!packet)
		return false;
	packet->skb = train->skb;
	/*
	 * If ibv_modify_qp() is changing the path, the packet finds no route, or takes the new one.
	 */
	data_race(packet->path = train->flow->path);
	packet->due_ns = ktime_get_ns() + (u64)wait_us * NSEC_PER_USEC;
	packet->overtaker = until_overtaken ? train->flow : NULL;

	spin_lock(&held_lock);
	added = held_count < MAX_HELD;
	if (added) {
		skb_orphan(packet->skb);
		skb_dst_drop(packet->skb);
		list_for_each_entry_reverse(other, &held, link)
			if (other->due_ns <= packet->due_ns)
				break;
		list_add(&packet->link, &other->link);
		held_count++;
		if (list_is_first(&packet->link, &held))
			hrtimer_start(&held_timer, packet->due_ns, HRTIMER_MODE_ABS_SOFT);
	}
	spin_unlock(&held_lock);
	if (!added)
		kfree(packet);
	return added;
}

static void inject_corrupt(struct sk_buff *skb)
{
	int offset = skb->len - 1;
	u8 byte;

	skb_copy_bits(skb, offset, &byte, sizeof(byte));
	byte ^= 1;
	skb_store_bits(skb, offset, &byte, sizeof(byte));
}

/* The ICRC does not cover these bits, and IPv4's checksum has not been computed yet. */
static void inject_mark(struct sk_buff *skb)
{
	if (rove_frame_is_ipv4(skb))
		ip_hdr(skb)->tos |= INET_ECN_CE;
	else
		IP6_ECN_set_ce(skb, ipv6_hdr(skb));
}

static enum rove_rule_opcode inject_opcode_of(const struct rove_train *train)
{
	struct rove_packet pkt;

	if (!rove_packet_parse(&pkt, train->headers.transport, train->wire_len))
		return ROVE_RULE_OTHER;
	return pkt.opcode == ROVE_OPCODE_CNP ? ROVE_RULE_CNP : rove_rule_opcode_of(pkt.traits);
}

/* As rove_train_send(). */
bool rove_inject_send(struct rove_train *train)
{
	struct rove_owner of_packet, *owner = &of_packet;
	enum rove_rule_opcode opcode;
	struct in6_addr peer;
	struct sk_buff *copy;
	u32 wait_us;
	bool sent;

	if (train->packets != 1 || !train->skb || train->direct)
		return rove_train_send(train);

	/* A UD QP has no peer of its own. For the race, see held_add(). */
	data_race(peer = train->flow->path.remote);
	of_packet = *train->flow->owner;
	of_packet.peer = &peer;
	opcode = inject_opcode_of(train);
	if (rove_rules_cut_off(owner->port, &peer) ||
	    rove_rules_fire(owner, ROVE_INJECT_DROP, opcode, NULL)) {
		rove_counters_add(train->counters, ROVE_INJECTED_DROPS, 1);
		kfree_skb(train->skb);
		return true;
	}
	/* As a switch does, this leaves alone a packet that is not ECN-capable. */
	if (!INET_ECN_is_not_ect(rove_frame_traffic_class(train->skb)) &&
	    rove_rules_fire(owner, ROVE_INJECT_ECN, opcode, NULL))
		inject_mark(train->skb);
	if (rove_rules_fire(owner, ROVE_INJECT_CORRUPT, opcode, NULL))
		inject_corrupt(train->skb);
	if (rove_rules_fire(owner, ROVE_INJECT_DUPLICATE, opcode, NULL)) {
		copy = skb_copy(train->skb, GFP_ATOMIC | __GFP_NOWARN);
		if (copy)
			rove_frame_xmit(train->net, copy);
	}
	if ((rove_rules_fire(owner, ROVE_INJECT_DELAY, opcode, &wait_us) &&
	     held_add(train, wait_us, false)) ||
	    (rove_rules_fire(owner, ROVE_INJECT_REORDER, opcode, &wait_us) &&
	     held_add(train, wait_us, true))) {
		rove_train_count_sent(train, 1, train->bytes);
		return true;
	}

	sent = rove_train_send(train);
	if (READ_ONCE(held_count))
		held_release(train->flow);
	return sent;
}

void rove_inject_init(void)
{
	hrtimer_setup(&held_timer, held_timer_fn, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
}

/* Call once every QP has been destroyed. */
void rove_inject_exit(void)
{
	struct held_packet *packet, *next;

	hrtimer_cancel(&held_timer);
	list_for_each_entry_safe(packet, next, &held, link) {
		kfree_skb(packet->skb);
		kfree(packet);
	}
}
