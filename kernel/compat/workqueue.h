/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ROVE_COMPAT_WORKQUEUE_H
#define ROVE_COMPAT_WORKQUEUE_H

#include <linux/workqueue.h>

#include "compat/probed.h"

#ifndef HAVE_SYSTEM_DFL_WQ
#define system_dfl_wq	system_unbound_wq
#endif

#ifndef HAVE_WQ_PERCPU
#define WQ_PERCPU	0
#endif

#endif /* ROVE_COMPAT_WORKQUEUE_H */
