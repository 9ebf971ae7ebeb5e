/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A log of the latest data that rove has placed in strict MRs, of all devices. */
#ifndef ROVE_STRICT_LANDINGS_H
#define ROVE_STRICT_LANDINGS_H

#include <linux/spinlock.h>

/* Taken with BHs off, under any other but the journal's. Held while the data is being placed. */
extern spinlock_t rove_landings_lock;

void rove_landings_add(const void *bytes, u32 len, bool was_sent);

/* These two take the lock themselves. */
u64 rove_landings_now(void);
bool rove_landings_may_have_hit(const void *bytes, u32 len, u64 since, bool or_been_sent);

#endif /* ROVE_STRICT_LANDINGS_H */
