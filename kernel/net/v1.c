// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/etherdevice.h>
#include <linux/if_vlan.h>
#include <net/inet_ecn.h>

#include "net/gid.h"
#include "net/v1.h"
#include "proto/icrc.h"

/* Call under RCU. Return: the netdev of the source GID, or NULL if that has gone. */
struct net_device *rove_v1_netdev(const struct rove_path *path)
{
	const struct rove_gid *gid = rove_gid_find(&path->local, NULL);

	return gid && dev_net(gid->ndev)->net_cookie == path->local.net_cookie ? gid->ndev : NULL;
}

/*
 * rx.c expects the BTH at a UDP header's length behind the transport header, so that is set to
 * match.
 */
static void v1_set_transport_header(struct sk_buff *skb)
{
	skb_set_transport_header(skb, ROVE_V1_HEADER_LEN - sizeof(struct udphdr));
}

/* Writes the GRH, but for its length. */
void rove_v1_put_grh(struct sk_buff *skb, const struct rove_path *path, u8 traffic_class)
{
	struct ipv6hdr *grh = __skb_put(skb, sizeof(*grh));

	ip6_flow_hdr(grh, traffic_class, htonl(path->flow_label));
	grh->nexthdr = ROVE_GRH_NEXT_BTH;
	grh->hop_limit = path->hop_limit;
	grh->saddr = path->local.ip;
	grh->daddr = path->remote;
	skb->protocol = htons(ETH_P_IBOE);
	skb_reset_network_header(skb);
	v1_set_transport_header(skb);
}

/* Writes the Ethernet header before skb->data. As on an adapter, the service level is the PCP. */
void rove_v1_address(struct sk_buff *skb, const struct rove_path *path, struct net_device *ndev)
{
	eth_header(skb, ndev, ETH_P_IBOE, path->remote_mac, NULL, 0);
	skb_reset_mac_header(skb);
	__skb_pull(skb, ETH_HLEN);
	skb->dev = ndev;
	skb->priority = path->service_level & 7;
}

static int v1_loop_back(struct sk_buff *skb)
{
	skb_orphan(skb);
	eth_type_trans(skb, skb->dev);
	return netif_rx(skb) == NET_RX_SUCCESS ? NET_XMIT_SUCCESS : NET_XMIT_DROP;
}

/* Consumes @skb. Return: as dev_queue_xmit(). */
int rove_v1_xmit(struct sk_buff *skb)
{
	const u8 *mac = eth_hdr(skb)->h_dest;
	struct net_device *ndev = skb->dev;
	struct sk_buff *copy;

	__skb_push(skb, ETH_HLEN);
	if (ether_addr_equal(mac, ndev->dev_addr))
		return v1_loop_back(skb);
	copy = is_multicast_ether_addr(mac) ? skb_clone(skb, GFP_ATOMIC) : NULL;
	if (copy)
		v1_loop_back(copy);

#if IS_ENABLED(CONFIG_VLAN_8021Q)
	/* The VLAN itself would take the PCP from its egress map. */
	if (is_vlan_dev(ndev)) {
		const struct vlan_dev_priv *vlan = vlan_dev_priv(ndev);

		__vlan_hwaccel_put_tag(skb, vlan->vlan_proto,
				       vlan->vlan_id | skb->priority << VLAN_PRIO_SHIFT);
		skb->dev = vlan->real_dev;
	}
#endif
	return dev_queue_xmit(skb);
}

/* Does what IPv6 would have for a received frame. Return: whether it has a whole GRH and packet. */
bool rove_v1_accept(struct sk_buff *skb)
{
	u32 len;

	if (!pskb_may_pull(skb, ROVE_V1_HEADER_LEN) || skb_is_gso(skb))
		return false;
	skb_reset_network_header(skb);
	len = ROVE_V1_HEADER_LEN + ntohs(ipv6_hdr(skb)->payload_len);
	if (ipv6_hdr(skb)->version != 6 || len > skb->len || pskb_trim_rcsum(skb, len))
		return false;

	v1_set_transport_header(skb);
	memset(IP6CB(skb), 0, sizeof(*IP6CB(skb)));
	IP6CB(skb)->iif = skb->dev->ifindex;
	return true;
}
