/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ROVE_COMPAT_LOCAL_LOCK_H
#define ROVE_COMPAT_LOCAL_LOCK_H

#include <linux/local_lock.h>

/* A kernel without these runs one BH-off section at a time on a CPU, even with PREEMPT_RT. */
#ifndef local_lock_nested_bh
#define local_lock_nested_bh(lock)	((void)(lock))
#define local_unlock_nested_bh(lock)	((void)(lock))
#endif

#endif /* ROVE_COMPAT_LOCAL_LOCK_H */
