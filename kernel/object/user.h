/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * One user of a device, with all of that user's processes; or all of its kernel clients.
 * Each may have as many objects as the device reports, whatever the others have taken.
 */
#ifndef ROVE_OBJECT_USER_H
#define ROVE_OBJECT_USER_H

#include <linux/mutex.h>
#include <linux/uidgid.h>
#include <linux/workqueue.h>

/* What is counted. */
enum rove_resource {
	ROVE_RESOURCE_PD,
	ROVE_RESOURCE_XRCD,
	ROVE_RESOURCE_MR,
	ROVE_RESOURCE_MW,
	ROVE_RESOURCE_AH,
	ROVE_RESOURCE_CQ,
	ROVE_RESOURCE_QP,
	ROVE_RESOURCE_SRQ,
	ROVE_RESOURCE_DM_PAGE,
	ROVE_RESOURCES
};

struct rove_user {
	atomic_t in_use[ROVE_RESOURCES];
	/* A ring of the keys that have lately been destroyed, only to explain their use. */
	u32 gone_keys[64];
	atomic_t keys_gone;

	/* The rest is not for the kernel's clients. */
	struct rove_users *users;
	kuid_t uid;
	/* Page faults can sleep for ever, so no other work may have to wait for these workers. */
	struct workqueue_struct *fault_wq;
	struct list_head link;
	unsigned int refs;	/* of its contexts and XRC domains */
};

/* All the users of one device. */
struct rove_users {
	struct rove_user kernel;
	struct mutex lock;	/* guards the list, and each user's refs */
	struct list_head list;
	atomic_t in_use[ROVE_RESOURCES];	/* by all of those on the list */
};

void rove_users_init(struct rove_users *users);
struct rove_user *rove_user_get_current(struct rove_users *users);
void rove_user_put(struct rove_user *user);
int rove_resources_take(struct rove_user *user, enum rove_resource kind, int count);
void rove_resources_return(struct rove_user *user, enum rove_resource kind, int count);

static inline int rove_resource_take(struct rove_user *user, enum rove_resource kind)
{
	return rove_resources_take(user, kind, 1);
}

static inline void rove_resource_return(struct rove_user *user, enum rove_resource kind)
{
	rove_resources_return(user, kind, 1);
}

#endif /* ROVE_OBJECT_USER_H */
