// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Until Linux 7.3 moved it. This tries the old form, as a probe may not lack a header. */
#include <linux/hrtimer.h>

static __maybe_unused bool probe(struct hrtimer *timer)
{
	return hrtimer_callback_running(timer);
}
