// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "cc/algorithms.h"

void rove_cc_settings_init(struct rove_cc_settings *settings)
{
	settings->dcqcn = rove_dcqcn_defaults;
}

/* Chooses the algorithm for one direction of a QP that has just been given its path. */
void rove_cc_start(struct rove_cc *cc, const struct rove_cc_settings *settings, u32 mtu)
{
	*cc = (struct rove_cc){
		.ops = &rove_dcqcn_ops,
		.params = &settings->dcqcn,
		.max_cwnd = rove_max_in_flight(mtu),
	};
	cc->ops->init(cc);
}
