// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/cred.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>

#include "object/port.h"

/*
 * All users together may have this many times what one may. That keeps over a third of the
 * 24-bit numbers free, and the kernel's clients can always have theirs.
 */
#define FULL_USERS	4

static const int limits[ROVE_RESOURCES] = {
	[ROVE_RESOURCE_PD] = ROVE_MAX_PD,
	[ROVE_RESOURCE_XRCD] = ROVE_MAX_XRCD,
	[ROVE_RESOURCE_MR] = ROVE_MAX_MR,
	[ROVE_RESOURCE_MW] = ROVE_MAX_MW,
	[ROVE_RESOURCE_AH] = ROVE_MAX_AH,
	[ROVE_RESOURCE_CQ] = ROVE_MAX_CQ,
	[ROVE_RESOURCE_QP] = ROVE_MAX_QP,
	[ROVE_RESOURCE_SRQ] = ROVE_MAX_SRQ,
	[ROVE_RESOURCE_DM_PAGE] = ROVE_MAX_DM_BYTES / PAGE_SIZE,
};

/* @users is all zeros. */
void rove_users_init(struct rove_users *users)
{
	mutex_init(&users->lock);
	INIT_LIST_HEAD(&users->list);
}

/* A user can have thousands of uids in a user namespace, and they all count as that user. */
static kuid_t user_of_current(void)
{
	const struct user_namespace *ns;
	kuid_t uid = current_euid();

	for (ns = current_user_ns(); ns->parent; ns = ns->parent)
		if (!uid_eq(ns->owner, GLOBAL_ROOT_UID))
			uid = ns->owner;
	return uid;
}

static struct rove_user *user_find_or_create(struct rove_users *users, kuid_t uid)
{
	struct rove_user *user;

	list_for_each_entry(user, &users->list, link)
		if (uid_eq(user->uid, uid))
			return user;

	user = kzalloc(sizeof(*user), GFP_KERNEL_ACCOUNT);
	if (!user)
		return NULL;
	user->fault_wq = alloc_workqueue("rove_faults", WQ_UNBOUND, WQ_MAX_ACTIVE);
	if (!user->fault_wq) {
		kfree(user);
		return NULL;
	}
	user->users = users;
	user->uid = uid;
	list_add(&user->link, &users->list);
	return user;
}

/* Return: the calling process's user, to rove_user_put(); or NULL if memory is short. */
struct rove_user *rove_user_get_current(struct rove_users *users)
{
	struct rove_user *user;

	mutex_lock(&users->lock);
	user = user_find_or_create(users, user_of_current());
	if (user)
		user->refs++;
	mutex_unlock(&users->lock);
	return user;
}

void rove_user_put(struct rove_user *user)
{
	struct rove_users *users = user->users;
	bool is_last;

	mutex_lock(&users->lock);
	is_last = !--user->refs;
	if (is_last)
		list_del(&user->link);
	mutex_unlock(&users->lock);

	if (is_last) {
		destroy_workqueue(user->fault_wq);
		kfree(user);
	}
}

/* For a kernel client, any context will do. Return: 0, -ENOMEM, or a rule's injected error. */
int rove_resources_take(struct rove_user *user, enum rove_resource kind, int count)
{
	struct rove_port *port = container_of(user->users, struct rove_port, users);
	int err = user->users ? rove_injects_refusal(port, 0, kind) : 0;
	bool fits;

	if (err)
		return err;
	fits = atomic_add_return(count, &user->in_use[kind]) <= limits[kind];
	if (user->users)
		fits &= atomic_add_return(count, &user->users->in_use[kind]) <=
			FULL_USERS * limits[kind];
	if (!fits)
		rove_resources_return(user, kind, count);
	return fits ? 0 : -ENOMEM;
}

void rove_resources_return(struct rove_user *user, enum rove_resource kind, int count)
{
	atomic_sub(count, &user->in_use[kind]);
	if (user->users)
		atomic_sub(count, &user->users->in_use[kind]);
}
