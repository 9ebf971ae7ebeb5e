// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * For tests only: "ip link add NAME numtxqueues N type wirenic" makes a netdev that acts as real
 * NICs do. All of them are on one switch. The module's parameters apply to all, and at once.
 */
#include <linux/etherdevice.h>
#include <linux/module.h>
#include <net/ip.h>
#include <net/rtnetlink.h>

#include "compat/gso.h"
#include "compat/hrtimer.h"

#define MAX_QUEUES	8
#define RISING_IDS	4

enum ip_ids { TRAIN_WHOLE, IDS_RIGHT, IDS_FIXED, IDS_PARTLY_FIXED };

static unsigned int ip_ids;
module_param(ip_ids, uint, 0644);
MODULE_PARM_DESC(ip_ids, "0: trains pass whole; 1: cut, IDs rise; 2: fixed; 3: fixed after four");

static unsigned int free_delay_us;
module_param(free_delay_us, uint, 0644);
MODULE_PARM_DESC(free_delay_us, "a sent skb is freed with the next interrupt, this much later");

static unsigned int queue_skbs[MAX_QUEUES];
module_param_array(queue_skbs, uint, NULL, 0644);
MODULE_PARM_DESC(queue_skbs, "how many each transmit queue has taken");

struct nic {
	struct list_head link;
	struct net_device *ndev;
	struct sk_buff_head sent;
	struct hrtimer interrupt;
};

static LIST_HEAD(nics);	/* that are up; written under RTNL, read under RCU */

static void deliver(struct sk_buff *skb, const struct net_device *from)
{
	const u8 *dest = skb->data;
	struct sk_buff *copy;
	struct nic *nic;

	list_for_each_entry_rcu(nic, &nics, link, rcu_read_lock_bh_held()) {
		if (nic->ndev == from ||
		    (is_unicast_ether_addr(dest) && !ether_addr_equal(dest, nic->ndev->dev_addr)))
			continue;
		copy = skb_clone(skb, GFP_ATOMIC);
		if (copy)
			dev_forward_skb(nic->ndev, copy);
	}
}

static void cut_and_deliver(struct sk_buff *skb, const struct net_device *from, enum ip_ids mode)
{
	struct sk_buff *copy = pskb_copy(skb, GFP_ATOMIC), *segments, *segment, *next;
	unsigned int index = 0;

	segments = copy ? skb_gso_segment(copy, 0) : NULL;
	skb_list_walk_safe(IS_ERR(segments) ? NULL : segments, segment, next) {
		if (segment->protocol == htons(ETH_P_IP) && mode != IDS_RIGHT) {
			u16 step = mode == IDS_FIXED ? 0 : min_t(u16, index++, RISING_IDS - 1);

			ip_hdr(segment)->id = htons(ntohs(ip_hdr(skb)->id) + step);
			ip_send_check(ip_hdr(segment));
		}
		skb_mark_not_on_list(segment);
		deliver(segment, from);
		consume_skb(segment);
	}
	consume_skb(copy);
}

static netdev_tx_t nic_xmit(struct sk_buff *skb, struct net_device *ndev)
{
	unsigned int delay_us = READ_ONCE(free_delay_us), mode = READ_ONCE(ip_ids);
	struct nic *nic = netdev_priv(ndev);

	queue_skbs[skb_get_queue_mapping(skb) % MAX_QUEUES]++;
	if (skb_is_gso(skb) && mode != TRAIN_WHOLE)
		cut_and_deliver(skb, ndev, mode);
	else
		deliver(skb, ndev);

	if (!delay_us) {
		consume_skb(skb);
		return NETDEV_TX_OK;
	}
	skb_queue_tail(&nic->sent, skb);
	if (!hrtimer_is_queued(&nic->interrupt))
		hrtimer_start(&nic->interrupt, (u64)delay_us * NSEC_PER_USEC,
			      HRTIMER_MODE_REL_SOFT);
	return NETDEV_TX_OK;
}

static enum hrtimer_restart nic_interrupt(struct hrtimer *timer)
{
	struct nic *nic = container_of(timer, struct nic, interrupt);
	struct sk_buff *skb;

	while ((skb = skb_dequeue(&nic->sent)))
		consume_skb(skb);
	return HRTIMER_NORESTART;
}

/* As mlx5 and Intel's drivers do, it leaves some trains for the stack to cut. */
static netdev_features_t nic_features_check(struct sk_buff *skb, struct net_device *ndev,
					    netdev_features_t features)
{
	if (skb_is_gso(skb) && READ_ONCE(ip_ids) != TRAIN_WHOLE &&
	    (skb_shinfo(skb)->gso_segs == 2 || skb_shinfo(skb)->gso_size < 64))
		return features & ~NETIF_F_GSO_MASK;
	return features;
}

static int nic_open(struct net_device *ndev)
{
	list_add_rcu(&((struct nic *)netdev_priv(ndev))->link, &nics);
	return 0;
}

static int nic_stop(struct net_device *ndev)
{
	struct nic *nic = netdev_priv(ndev);

	list_del_rcu(&nic->link);
	synchronize_net();
	hrtimer_cancel(&nic->interrupt);
	skb_queue_purge(&nic->sent);
	return 0;
}

static const struct net_device_ops netdev_ops = {
	.ndo_open = nic_open,
	.ndo_stop = nic_stop,
	.ndo_start_xmit = nic_xmit,
	.ndo_features_check = nic_features_check,
	.ndo_set_mac_address = eth_mac_addr,
};

static void setup(struct net_device *ndev)
{
	struct nic *nic = netdev_priv(ndev);

	ether_setup(ndev);
	eth_hw_addr_random(ndev);
	ndev->netdev_ops = &netdev_ops;
	ndev->needs_free_netdev = true;
	ndev->max_mtu = ETH_MAX_MTU;
	ndev->hw_features = NETIF_F_SG | NETIF_F_HW_CSUM | NETIF_F_GSO_UDP_L4;
	ndev->features = ndev->hw_features;
	nic->ndev = ndev;
	skb_queue_head_init(&nic->sent);
	hrtimer_setup(&nic->interrupt, nic_interrupt, CLOCK_MONOTONIC, HRTIMER_MODE_REL_SOFT);
}

static struct rtnl_link_ops link_ops = {
	.kind = "wirenic",
	.priv_size = sizeof(struct nic),
	.setup = setup,
};

static int __init wire_nic_init(void)
{
	return rtnl_link_register(&link_ops);
}

static void __exit wire_nic_exit(void)
{
	rtnl_link_unregister(&link_ops);
}

module_init(wire_nic_init);
module_exit(wire_nic_exit);

MODULE_DESCRIPTION("A netdev with the habits of real NICs, for rove's tests");
MODULE_LICENSE("Dual MIT/GPL");
