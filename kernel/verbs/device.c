// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Keeps the number of each kind of object within what the device reports. */
#include "object/limits.h"
#include "verbs/device.h"

int rove_resource_take(struct ib_device *ibdev, enum rove_resource kind)
{
	/* QP1, with its PD, MR and CQ, comes on top of what the device reports. */
	static const int limits[ROVE_RESOURCES] = {
		[ROVE_RESOURCE_PD] = ROVE_MAX_PD + 1,
		[ROVE_RESOURCE_MR] = ROVE_MAX_MR + 1,
		[ROVE_RESOURCE_MW] = ROVE_MAX_MW,
		[ROVE_RESOURCE_AH] = ROVE_MAX_AH,
		[ROVE_RESOURCE_CQ] = ROVE_MAX_CQ + 1,
		[ROVE_RESOURCE_QP] = ROVE_MAX_QP + 1,
		[ROVE_RESOURCE_SRQ] = ROVE_MAX_SRQ,
	};

	return atomic_add_unless(&to_rove_device(ibdev)->in_use[kind], 1, limits[kind]) ? 0 :
											 -ENOMEM;
}

void rove_resource_return(struct ib_device *ibdev, enum rove_resource kind)
{
	atomic_dec(&to_rove_device(ibdev)->in_use[kind]);
}

/* Return: 0, or -EINVAL once the journal has been told. */
int rove_check_limit(struct ib_device *ibdev, const char *verb, const char *name, u32 value,
		     u32 least, u32 most)
{
	struct rove_owner owner;

	if (value >= least && value <= most)
		return 0;
	owner = rove_current_owner(to_rove_port(ibdev), 0);
	rove_why(&owner, ROVE_ERR_ATTR_RANGE, "%s has %s %u, which must be from %u to %u", verb,
		 name, value, least, most);
	return -EINVAL;
}
