/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * DCQCN (Zhu et al., SIGCOMM 2015): turns congestion marks into a sending rate.
 * Documentation/congestion.md has the departures from the paper.
 *
 * This is the reaction point, for one direction of one QP.
 */
#ifndef ROVE_CC_DCQCN_H
#define ROVE_CC_DCQCN_H

#include "cc/cc.h"

#define ROVE_BYTES_PER_MBIT	125000ULL
/* Alpha is kept in finer units than its settings have, so that g = 1/256 is not rounded away. */
#define ROVE_ALPHA_ONE		1048576U
#define ROVE_ALPHA_SETTING_ONE	1024U
#define ROVE_ALPHA_SETTING_UNIT	(ROVE_ALPHA_ONE / ROVE_ALPHA_SETTING_ONE)
/* 1 Tb/s, which keeps every product of a rate within 64 bits. */
#define ROVE_MAX_MBPS		1000000U

/* In the units of NVIDIA's settings. Each may change at any moment, and is valid by itself. */
struct rove_dcqcn_params {
	u32 alpha_kept;		/* 1 - g, of ROVE_ALPHA_SETTING_ONE */
	u32 alpha_period_us;	/* K, or ROVE_AUTO */
	u32 first_alpha;	/* of ROVE_ALPHA_SETTING_ONE */
	u32 first_mbps;		/* before the first cut; 0 is the top rate; or ROVE_AUTO */
	u32 cut_shift;		/* 11 cuts by alpha / 2, and 10 by alpha */
	u32 min_percent_left;	/* by one cut */
	u32 min_mbps;
	u32 max_mbps;		/* 0 is the port's speed */
	u32 cut_period_us;	/* at most one cut in this time; or ROVE_AUTO */
	u32 always_clamp;	/* every cut lowers the target */
	u32 clamp_after_timer;	/* if not, the first cut after a timer stage does */
	u32 stage_us;		/* T, or ROVE_AUTO */
	u32 stage_64_bytes;	/* B; 0 is off; or ROVE_AUTO */
	u32 fast_stages;	/* F */
	u32 additive_mbps;	/* R_AI, or ROVE_AUTO */
	u32 hyper_mbps;		/* R_HAI, or ROVE_AUTO */
};

extern const struct rove_dcqcn_params rove_dcqcn_defaults;

/* All zeros is a flow that has no limit. */
struct rove_dcqcn {
	u64 rate;		/* Rc; 0 for no limit */
	u64 target;		/* Rt */
	u32 alpha;
	u32 timer_stages;	/* since the last cut */
	u32 byte_stages;
	u32 seen_mbps;		/* stands for the port's speed, if the flow has exceeded that */
	u64 bytes;		/* sent in this byte stage */
	u64 cut_ns;		/* when each of the three periods began */
	u64 stage_ns;
	u64 alpha_ns;
	u32 period_ns;		/* the unit of the automatic settings, as of the last cut */
};

/* For tracing and for "rdma resource". */
static inline const struct rove_dcqcn *rove_dcqcn_state(const struct rove_cc *cc)
{
	return (const struct rove_dcqcn *)cc->priv;
}

#endif /* ROVE_CC_DCQCN_H */
