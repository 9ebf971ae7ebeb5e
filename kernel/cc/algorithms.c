// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/string.h>

#include "cc/algorithms.h"

void rove_cc_settings_init(struct rove_cc_settings *settings)
{
	settings->choice = ROVE_CC_AUTO;
	settings->delay_target_us = ROVE_AUTO;
	settings->dcqcn = rove_dcqcn_defaults;
}

/* Starts an algorithm afresh. What is known of the round trip stays. */
void rove_cc_start(struct rove_cc *cc, const struct rove_cc_ops *ops)
{
	memset(cc->priv, 0, sizeof(cc->priv));
	cc->rate = 0;
	cc->ops = ops;
	if (ops->init)
		ops->init(cc);
}
