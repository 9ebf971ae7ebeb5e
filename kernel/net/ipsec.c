// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Programs take their path MTU from the port's active_mtu, and a QP can neither change that later
 * nor have its packets fragmented. So if an IPsec policy may apply to the port's packets, the
 * active_mtu leaves room for ESP. The cipher is unknown until a peer has agreed on a key.
 */
#include <rdma/ib_addr.h>

#include "net/ipsec.h"
#include "net/routing.h"

/* In transport mode. AES-GCM takes 36 bytes, and AES-CBC with HMAC-SHA-512 this many. */
#define ESP_MOST_LEN	73

static bool selector_has_source(const struct xfrm_selector *selector, const struct in6_addr *ip)
{
	if (ipv6_addr_v4mapped(ip))
		return selector->family == AF_INET &&
		       addr4_match(ip->s6_addr32[3], selector->saddr.a4, selector->prefixlen_s);
	return selector->family == AF_INET6 &&
	       addr_match(ip, &selector->saddr, selector->prefixlen_s);
}

/* Return: nonzero, which ends the walk, if @policy transforms RoCE from a GID of the port. */
static int policy_covers_port(struct xfrm_policy *policy, int direction, int count, void *data)
{
	const struct xfrm_selector *selector = &policy->selector;
	const struct rove_port *port = data;
	u32 index;

	if (direction != XFRM_POLICY_OUT || !policy->xfrm_nr ||
	    (selector->proto && selector->proto != IPPROTO_UDP) ||
	    ((selector->dport ^ htons(ROVE_UDP_PORT)) & selector->dport_mask))
		return 0;
	for (index = 0; index < ROVE_GID_TABLE_LEN; index++) {
		const struct rove_address *address = rcu_dereference(port->addresses[index]);

		if (address && selector_has_source(selector, &address->ip))
			return 1;
	}
	return 0;
}

/* Return: the active_mtu of @port, which is on @ndev. */
enum ib_mtu rove_ipsec_port_mtu(const struct rove_port *port, const struct net_device *ndev)
{
	enum ib_mtu with_esp = iboe_get_mtu(READ_ONCE(ndev->mtu) - ESP_MOST_LEN) ?: IB_MTU_256;
	enum ib_mtu mtu = READ_ONCE(port->mtu);
	struct xfrm_policy_walk walk;
	struct net *net;

	/* The usual MTUs have room to spare, and then the policies need not be searched. */
	if (!IS_ENABLED(CONFIG_XFRM) || with_esp >= mtu)
		return mtu;

	rcu_read_lock();
	net = dev_net(ndev);
	xfrm_policy_walk_init(&walk, XFRM_POLICY_TYPE_ANY);
	if (xfrm_policy_walk(net, &walk, policy_covers_port, (void *)port) > 0)
		mtu = with_esp;
	xfrm_policy_walk_done(&walk, net);
	rcu_read_unlock();
	return mtu;
}
