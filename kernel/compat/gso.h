/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* skb_gso_segment(), for the tests' netdev. */
#ifndef ROVE_COMPAT_GSO_H
#define ROVE_COMPAT_GSO_H

#include <linux/netdevice.h>

#include "compat/probed.h"

#ifndef HAVE_GSO_IN_NETDEVICE_H
#include <net/gso.h>
#endif

#endif /* ROVE_COMPAT_GSO_H */
