/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The congestion control algorithms that there are, and their settings. */
#ifndef ROVE_CC_ALGORITHMS_H
#define ROVE_CC_ALGORITHMS_H

#include "cc/cc.h"
#include "cc/dcqcn.h"

enum rove_cc_choice {
	ROVE_CC_AUTO,	/* DCQCN's rate, and the window of delay.c */
	ROVE_CC_DCQCN,	/* DCQCN's rate, and the window of loss.c */
	ROVE_CC_DELAY,	/* no rate, and the window of delay.c */
};

/* Part of a port's settings. device/sysfs.c has a file for each field. */
struct rove_cc_settings {
	u32 choice;
	u32 delay_target_us;	/* or ROVE_AUTO */
	struct rove_dcqcn_params dcqcn;
};

void rove_cc_settings_init(struct rove_cc_settings *settings);
void rove_cc_start(struct rove_cc *cc, const struct rove_cc_ops *ops);

static inline const struct rove_cc_ops *rove_cc_chosen(const struct rove_cc_settings *settings)
{
	return READ_ONCE(settings->choice) == ROVE_CC_DCQCN ? &rove_loss_ops : &rove_delay_ops;
}

#endif /* ROVE_CC_ALGORITHMS_H */
