// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "object/settings.h"

void rove_settings_init(struct rove_settings *settings)
{
	int dscp;

	*settings = (struct rove_settings){
		.segmentation = ROVE_SEGMENTATION_AUTO,
		.repath = true,
		.busy_poll = true,
		.trust = ROVE_TRUST_DSCP,
		.rp_priorities = GENMASK(ROVE_PRIORITIES - 1, 0),
		.np_priorities = GENMASK(ROVE_PRIORITIES - 1, 0),
		.cnp_dscp = 48,
		.cnp_priority = 6,
		.cnp_interval_us = 4,
	};
	rove_cc_settings_init(&settings->cc);
	for (dscp = 0; dscp < ROVE_DSCPS; dscp++)
		settings->priority_of_dscp[dscp] = dscp / (ROVE_DSCPS / ROVE_PRIORITIES);
}

/* A CNP is ECN-capable, as adapters' are, so that a switch marks rather than drops it. */
struct rove_class rove_class_of_cnp(const struct rove_settings *settings, struct rove_class marked)
{
	struct rove_class class = marked;

	class.traffic_class = READ_ONCE(settings->cnp_dscp) << 2 | INET_ECN_ECT_0;
	if (!READ_ONCE(settings->cnp_takes_flows_priority))
		class.priority = READ_ONCE(settings->cnp_priority);
	return class;
}
