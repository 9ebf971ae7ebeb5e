// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Linux 6.2 */
#include <linux/timer.h>

static __maybe_unused void probe(struct timer_list *timer)
{
	timer_delete_sync(timer);
}
