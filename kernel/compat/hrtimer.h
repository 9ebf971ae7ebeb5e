/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ROVE_COMPAT_HRTIMER_H
#define ROVE_COMPAT_HRTIMER_H

#include <linux/hrtimer.h>

#include "compat/probed.h"

#ifndef HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#endif /* ROVE_COMPAT_HRTIMER_H */
