// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The input is settings within their ranges, and CNPs, traffic and pauses in any order. */
#include "fuzz.h"
#include "cc/algorithms.h"
#include "cc/pacer.h"

#define MAX_PERIOD_US	1000000
#define MAX_FLOWS	64

/* Small values and the two ends are the likeliest. */
static u32 between(struct input *input, u32 least, u32 most)
{
	u32 scale = take(input, 1) % 32;

	return min(least + (take(input, 3) >> scale), most);
}

static u32 or_auto(struct input *input, u32 least, u32 most)
{
	return take(input, 1) % 2 ? between(input, least, most) : ROVE_AUTO;
}

static void change_settings(struct input *input, struct rove_dcqcn_params *params)
{
	params->alpha_kept = between(input, 0, ROVE_ALPHA_SETTING_ONE - 1);
	params->alpha_period_us = or_auto(input, 1, MAX_PERIOD_US);
	params->first_alpha = between(input, 0, ROVE_ALPHA_SETTING_ONE);
	params->first_mbps = or_auto(input, 0, ROVE_MAX_MBPS);
	params->cut_shift = 10 + take(input, 1) % 2;
	params->min_percent_left = between(input, 0, 100);
	params->min_mbps = between(input, 1, ROVE_MAX_MBPS);
	params->max_mbps = between(input, 0, ROVE_MAX_MBPS);
	params->cut_period_us = or_auto(input, 0, MAX_PERIOD_US);
	params->always_clamp = take(input, 1) % 2;
	params->clamp_after_timer = take(input, 1) % 2;
	params->stage_us = or_auto(input, 1, MAX_PERIOD_US);
	params->stage_64_bytes = or_auto(input, 0, 1 << 24);
	params->fast_stages = take(input, 1) % 32;
	params->additive_mbps = or_auto(input, 0, ROVE_MAX_MBPS);
	params->hyper_mbps = or_auto(input, 0, ROVE_MAX_MBPS);
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t len)
{
	struct rove_cc_settings settings = { .dcqcn = rove_dcqcn_defaults };
	struct rove_cc_env env = { .settings = &settings, .now_ns = NSEC_PER_SEC };
	struct input input = { bytes, len };
	struct rove_rate_meter meter = {};
	struct rove_cc cc = {};
	const struct rove_dcqcn *rp = rove_dcqcn_state(&cc);

	env.port_mbps = between(&input, 1, U32_MAX);
	while (input.left) {
		u32 event = take(&input, 1) % 16, sent;

		env.now_ns += between(&input, 0, U32_MAX);
		if (event == 0) {
			change_settings(&input, &settings.dcqcn);
			env.min_rtt_ns = take(&input, 4);
			env.flows = take(&input, 1) % (MAX_FLOWS + 1);
		} else if (event < 8) {
			env.sent_rate = rove_rate_meter_rate(&meter, env.now_ns);
			rove_dcqcn_ops.on_mark(&cc, &env);
			assert(cc.rate);
		} else {
			sent = take(&input, 2);
			rove_rate_meter_add(&meter, env.now_ns, sent);
			if (cc.rate)
				rove_dcqcn_ops.on_send(&cc, &env, 0);
			if (cc.rate)
				rove_dcqcn_ops.on_send(&cc, &env, sent);
		}

		assert(rp->alpha <= ROVE_ALPHA_ONE);
		assert(cc.rate <= ROVE_MAX_MBPS * ROVE_BYTES_PER_MBIT);
		assert(rp->target <= ROVE_MAX_MBPS * ROVE_BYTES_PER_MBIT);
		/* The lowest rate that can be set. */
		assert(!cc.rate || cc.rate >= ROVE_BYTES_PER_MBIT / MAX_FLOWS);
	}
	return 0;
}
