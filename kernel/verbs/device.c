// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The checks that several verbs make of their caller and their arguments. */
#include "verbs/device.h"
#include "verbs/udata.h"

/* Return: the user whose command this is. */
struct rove_user *rove_udata_user(struct ib_device *ibdev, struct ib_udata *udata)
{
	return udata ? to_rove_context(rove_udata_context(udata))->user :
		       &to_rove_port(ibdev)->users.kernel;
}

/* The device's files show in every namespace, where they are open to any process of uid 0. */
bool rove_may_administer(struct ib_device *ibdev)
{
	bool allowed;

	rcu_read_lock();
	allowed = ns_capable(dev_net(to_rove_device(ibdev)->ndev)->user_ns, CAP_NET_ADMIN);
	rcu_read_unlock();
	return allowed;
}

/* A kernel client has no provider to explain a refusal. Return: -EOPNOTSUPP. */
int rove_refuse_client(struct ib_device *ibdev, const char *what)
{
	const struct rove_owner kernel = { .port = to_rove_port(ibdev) };

	rove_why(&kernel, ROVE_ERR_VERB, "a kernel client has asked for %s", what);
	return -EOPNOTSUPP;
}

/* Return: 0; or -EINVAL, after recording the reason in the journal. */
int rove_check_limit(struct ib_device *ibdev, const char *verb, const char *name, u32 value,
		     u32 least, u32 most)
{
	const struct rove_owner owner = rove_current_owner(to_rove_port(ibdev), 0);

	if (value >= least && value <= most) {
		rove_journal_mark_probes(&owner, verb, name);
		return 0;
	}
	rove_why(&owner, ROVE_ERR_ATTR_RANGE, "%s has %s %u, which must be from %u to %u", verb,
		 name, value, least, most);
	return -EINVAL;
}
