// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Linux 6.17 */
#include <linux/workqueue.h>

static __maybe_unused unsigned int probe(void)
{
	return WQ_PERCPU;
}
