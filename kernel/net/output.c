// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A QP cannot make its packets smaller. If they were held to the MTU that a
 * route has learnt from ICMP, a moment's fault on the path, or one forged
 * message, would stop them for ten minutes. So only the netdev's MTU counts,
 * and the IP layer is told so by a socket that probes. IPv4 asks the socket
 * that it is passed, and IPv6 the one that owns the skb.
 *
 * The sockets may outlive a QP, its namespace and this module, so they are of
 * the first namespace, and nothing of ours is called when they go.
 */
#include <net/ip.h>
#include <net/ipv6.h>

#include "net/output.h"

/* Not a QP's account: an skb's owner would bring its cgroup's egress filter along. */
static struct socket *ipv4_prober;

int rove_output_init(void)
{
	int err = sock_create_kern(&init_net, AF_INET, SOCK_DGRAM, IPPROTO_UDP, &ipv4_prober);

	if (!err)
		ip_sock_set_mtu_discover(ipv4_prober->sk, IP_PMTUDISC_PROBE);
	return err;
}

void rove_output_exit(void)
{
	sock_release(ipv4_prober);
}

/*
 * An account counts the skbs that it owns, which are all but ACKs and CNPs.
 * Return: one to sock_release(), or an ERR_PTR().
 */
struct socket *rove_account_open(void)
{
	int family = ipv6_mod_enabled() ? AF_INET6 : AF_INET;
	struct socket *sock;
	int err;

	err = sock_create_kern(&init_net, family, SOCK_DGRAM, IPPROTO_UDP, &sock);
	if (err)
		return ERR_PTR(err);

	sock_set_flag(sock->sk, SOCK_USE_WRITE_QUEUE);
	if (family == AF_INET6)
		inet6_sk(sock->sk)->pmtudisc = IPV6_PMTUDISC_PROBE;
	return sock;
}

/* Consumes @skb. Return: as dev_queue_xmit(). */
int rove_output(struct net *net, struct sk_buff *skb, bool is_ipv4)
{
	if (IS_ENABLED(CONFIG_IPV6) && !is_ipv4)
		return ip6_local_out(net, NULL, skb);
	return ip_local_out(net, ipv4_prober->sk, skb);
}
