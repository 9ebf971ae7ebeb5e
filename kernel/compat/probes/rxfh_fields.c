// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Linux 6.17; for the tests' netdev */
#include <linux/ethtool.h>

static __maybe_unused bool probe(const struct ethtool_ops *ops)
{
	return ops->get_rxfh_fields;
}
