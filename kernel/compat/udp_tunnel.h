/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ROVE_COMPAT_UDP_TUNNEL_H
#define ROVE_COMPAT_UDP_TUNNEL_H

#include <net/udp_tunnel.h>

#include "compat/probed.h"

#ifndef HAVE_UDP_TUNNEL_SK
#define setup_udp_tunnel_sock(net, sk, cfg)	setup_udp_tunnel_sock(net, (sk)->sk_socket, cfg)
#define udp_tunnel_sock_release(sk)		udp_tunnel_sock_release((sk)->sk_socket)
#endif

#endif /* ROVE_COMPAT_UDP_TUNNEL_H */
