// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Until Linux 6.4 */
#include <linux/netdevice.h>

static __maybe_unused void probe(void)
{
	skb_gso_segment(NULL, 0);
}
