/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The congestion control algorithms that there are, and their settings. */
#ifndef ROVE_CC_ALGORITHMS_H
#define ROVE_CC_ALGORITHMS_H

#include "cc/dcqcn.h"

/* Part of a port's settings. device/sysfs.c has a file for each field. */
struct rove_cc_settings {
	struct rove_dcqcn_params dcqcn;
};

void rove_cc_settings_init(struct rove_cc_settings *settings);
void rove_cc_start(struct rove_cc *cc, const struct rove_cc_settings *settings, u32 mtu);

#endif /* ROVE_CC_ALGORITHMS_H */
