// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/etherdevice.h>
#include <linux/if_arp.h>
#include <linux/netfilter.h>
#include <net/ip.h>

#include "net/loopback.h"

/*
 * Fills in the fields that ip_local_out() and ip6_local_out() would. Return: the protocol family.
 */
static u8 loopback_finish_header(struct sk_buff *skb)
{
	if (ip_hdr(skb)->version == 4) {
		ip_hdr(skb)->tot_len = htons(skb->len);
		ip_send_check(ip_hdr(skb));
		skb->protocol = htons(ETH_P_IP);
		return NFPROTO_IPV4;
	}
	ipv6_hdr(skb)->payload_len = htons(skb->len - sizeof(struct ipv6hdr));
	skb->protocol = htons(ETH_P_IPV6);
	return NFPROTO_IPV6;
}

/*
 * Passes @skb through the firewall's output chains, and has it arrive on skb->dev,
 * which is that of its GID. One that a rule queues for user space is lost.
 * Return: as dev_queue_xmit().
 */
int rove_loopback_xmit(struct net *net, struct sk_buff *skb)
{
	struct net_device *ndev = skb->dev, *lo = net->loopback_dev;
	u8 family = loopback_finish_header(skb);

	if (nf_hook(family, NF_INET_LOCAL_OUT, net, NULL, skb, NULL, lo, dst_discard_out) != 1 ||
	    nf_hook(family, NF_INET_POST_ROUTING, net, NULL, skb, NULL, lo, dst_discard_out) != 1)
		return -EPERM;

	skb_dst_force(skb);
	skb_reset_mac_header(skb);
	if (ndev->type == ARPHRD_ETHER) {
		eth_header(skb, ndev, ntohs(skb->protocol), ndev->dev_addr, NULL, skb->len);
		eth_type_trans(skb, ndev);
	}
	return netif_rx(skb) == NET_RX_SUCCESS ? NET_XMIT_SUCCESS : NET_XMIT_DROP;
}
