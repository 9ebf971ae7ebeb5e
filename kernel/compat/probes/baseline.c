// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The newest things that rove cannot do without. Linux 6.1 has them all. */
#include <linux/skbuff.h>
#include <rdma/ib_verbs.h>

static __maybe_unused void probe(struct sk_buff *skb, struct ib_device_attr *attr)
{
	skb_len_add(skb, 0);
	kfree_skb_reason(skb, SKB_DROP_REASON_NOMEM);
	attr->kernel_cap_flags = IBK_LOCAL_DMA_LKEY;
}
