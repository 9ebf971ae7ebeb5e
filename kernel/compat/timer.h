/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ROVE_COMPAT_TIMER_H
#define ROVE_COMPAT_TIMER_H

#include <linux/timer.h>

#include "compat/probed.h"

#ifndef HAVE_TIMER_DELETE_SYNC
#define timer_delete_sync	del_timer_sync
#endif

#endif /* ROVE_COMPAT_TIMER_H */
