/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A train from a device to itself is handed straight to the receive path, as an adapter's
 * loopback would do. It has no ICRC, and its payload stays in the sender's memory until the
 * receiver copies it. Its skb has only the headers, and never enters the network stack.
 */
#ifndef ROVE_NET_DIRECT_H
#define ROVE_NET_DIRECT_H

#include <linux/uio.h>

#include "net/frame.h"

/* A list of the pieces of memory that hold a direct train's packets, in order. */
struct rove_direct {
	const struct rove_gid *gid;	/* the train's destination */
	/* Bytes that are written from here on are not yet in any piece. */
	const u8 *unlisted;
	u32 count;
	/* Payload is borrowed, and not copied, while count is below this. */
	u32 may_borrow;
	struct kvec pieces[];
};

struct rove_direct *rove_direct_create(struct rove_flow *flow, const struct sk_buff *skb,
				       struct net *net, u32 max_packets);
void rove_direct_deliver(struct rove_direct *direct, struct sk_buff *skb, u32 len, u32 segment_len);

static inline void rove_direct_free(struct rove_direct *direct)
{
	skb_free_frag(direct);
}

static inline void rove_direct_add(struct rove_direct *direct, const u8 *bytes, u32 len)
{
	if (len)
		direct->pieces[direct->count++] = (struct kvec){ (void *)bytes, len };
}

/* The train has written up to @end, and goes on at @next. */
static inline void rove_direct_list(struct rove_direct *direct, const u8 *end, const u8 *next)
{
	rove_direct_add(direct, direct->unlisted, end - direct->unlisted);
	direct->unlisted = next;
}

#endif /* ROVE_NET_DIRECT_H */
