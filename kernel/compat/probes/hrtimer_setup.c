// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Linux 6.13 */
#include <linux/hrtimer.h>

static __maybe_unused void probe(struct hrtimer *timer)
{
	hrtimer_setup(timer, NULL, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
}
