// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Linux 7.2 */
#include <net/udp_tunnel.h>

static __maybe_unused void probe(struct sock *sk)
{
	udp_tunnel_sock_release(sk);
}
