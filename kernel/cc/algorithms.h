/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The congestion control algorithms that there are, and their settings. A congestion mark
 * slows a packet's sender through one algorithm, and never through two:
 *
 *	marked packet			auto		dcqcn
 *	RC or XRC request		peer's window	DCQCN
 *	response to this QP's READ	peer's window	the responder's DCQCN, by a CNP
 *	UC request			DCQCN		DCQCN
 *	response to the peer's READ	DCQCN, if the peer sends a CNP for it
 *
 * DCQCN knows nothing of losses, so the peer's window answers those in either case.
 */
#ifndef ROVE_CC_ALGORITHMS_H
#define ROVE_CC_ALGORITHMS_H

#include "cc/cc.h"
#include "cc/dcqcn.h"

enum rove_cc_choice {
	ROVE_CC_AUTO,
	ROVE_CC_DCQCN,
	ROVE_CC_DELAY,	/* as auto, but packets are not ECN-capable and CNPs are ignored */
};

/* Part of a port's settings. device/sysfs.c has a file for each field. */
struct rove_cc_settings {
	u32 choice;
	u32 delay_target_us;	/* or ROVE_AUTO */
	struct rove_dcqcn_params dcqcn;
};

extern const struct rove_cc_ops rove_aimd_ops;
extern const struct rove_cc_ops rove_aimd_beside_dcqcn_ops;
extern const struct rove_cc_ops rove_dcqcn_ops;

void rove_cc_settings_init(struct rove_cc_settings *settings);
void rove_cc_start(struct rove_cc *cc, const struct rove_cc_ops *ops);

/* Is it DCQCN that answers the marks on a reliable QP's packets? */
static inline bool rove_cc_is_dcqcn(const struct rove_cc_settings *settings)
{
	return READ_ONCE(settings->choice) == ROVE_CC_DCQCN;
}

/* Return: the algorithm of a peer's window. */
static inline const struct rove_cc_ops *rove_cc_chosen(const struct rove_cc_settings *settings)
{
	return rove_cc_is_dcqcn(settings) ? &rove_aimd_beside_dcqcn_ops : &rove_aimd_ops;
}

#endif /* ROVE_CC_ALGORITHMS_H */
