// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Repeats ARP and neighbour discovery faster than Linux does; next_hop.h says why. */
#include <linux/hash.h>
#include <net/dst.h>
#include <net/neighbour.h>

#include "net/next_hop.h"

#define ASK_EVERY	msecs_to_jiffies(10)
/*
 * How long a datagram waits for its next hop. It is longer than an answer takes, and short enough
 * not to hold up the QP's datagrams for other peers.
 */
#define DUE_WITHIN	msecs_to_jiffies(50)
#define SLOT_BITS	6

/* When rove last asked, by a hash of the neighbour, so that a thousand QPs ask as one. */
static unsigned long asked[1 << SLOT_BITS];

static void neighbour_ask_again(struct neighbour *neighbour, struct sk_buff *skb)
{
	unsigned long *last = &asked[hash_ptr(neighbour, SLOT_BITS)];

	if (jiffies - READ_ONCE(neighbour->updated) < ASK_EVERY ||
	    jiffies - READ_ONCE(*last) < ASK_EVERY || !neighbour->ops->solicit)
		return;
	WRITE_ONCE(*last, jiffies);
	neighbour->ops->solicit(neighbour, skb);
}

/*
 * Asks for the next hop of @skb if that is unknown. The skb is then no longer charged to
 * its QP, as it may wait for seconds. Call with no lock held.
 * Return: whether it is unknown, but an answer can be expected any moment.
 */
bool rove_next_hop_is_due(struct sk_buff *skb)
{
	struct neighbour *neighbour = dst_neigh_lookup_skb(skb_dst(skb), skb);
	bool due = false;

	if (!neighbour)
		return false;
	if (!(READ_ONCE(neighbour->nud_state) & NUD_VALID) && neigh_event_send(neighbour, NULL)) {
		neighbour_ask_again(neighbour, skb);
		due = jiffies - READ_ONCE(neighbour->updated) < DUE_WITHIN;
		skb_orphan(skb);
	}
	neigh_release(neighbour);
	return due;
}
