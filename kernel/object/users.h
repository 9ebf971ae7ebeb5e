/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Counts the users that found an object under RCU, so that its destroyer can
 * wait for them. A user stays for one train, or for one page fault.
 */
#ifndef ROVE_OBJECT_USERS_H
#define ROVE_OBJECT_USERS_H

#include <linux/completion.h>
#include <linux/refcount.h>

struct rove_users {
	refcount_t count;	/* one more than there are, until the drain */
	struct completion gone;
};

static inline void rove_users_init(struct rove_users *users)
{
	refcount_set(&users->count, 1);
	init_completion(&users->gone);
}

static inline bool rove_users_enter(struct rove_users *users)
{
	return refcount_inc_not_zero(&users->count);
}

static inline void rove_users_leave(struct rove_users *users)
{
	if (refcount_dec_and_test(&users->count))
		complete(&users->gone);
}

/* Unpublish the object first, and free it through RCU afterwards. */
static inline void rove_users_drain(struct rove_users *users)
{
	rove_users_leave(users);
	wait_for_completion(&users->gone);
}

#endif /* ROVE_OBJECT_USERS_H */
