/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Counts the users that found an object under RCU, so that its destroyer can
 * wait for them. A user stays for one train, or for one page fault.
 */
#ifndef ROVE_OBJECT_USECNT_H
#define ROVE_OBJECT_USECNT_H

#include <linux/completion.h>
#include <linux/refcount.h>

struct rove_usecnt {
	refcount_t count;	/* the users, plus one for the owner */
	struct completion gone;
};

static inline void rove_usecnt_init(struct rove_usecnt *users)
{
	refcount_set(&users->count, 1);
	init_completion(&users->gone);
}

static inline bool rove_usecnt_tryget(struct rove_usecnt *users)
{
	return refcount_inc_not_zero(&users->count);
}

static inline void rove_usecnt_put(struct rove_usecnt *users)
{
	if (refcount_dec_and_test(&users->count))
		complete(&users->gone);
}

/* Unpublish the object first, and free it through RCU afterwards. */
static inline void rove_usecnt_drain(struct rove_usecnt *users)
{
	rove_usecnt_put(users);
	wait_for_completion(&users->gone);
}

#endif /* ROVE_OBJECT_USECNT_H */
