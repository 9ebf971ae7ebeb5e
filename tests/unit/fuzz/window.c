// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The input is ACKs with any round trip, losses, marks and pauses, in any order. */
#include "fuzz.h"
#include "cc/algorithms.h"

#define LEAST_TARGET_NS	(10 * NSEC_PER_USEC)

/* Small values are as likely as large ones. */
static u32 any_size(struct input *input)
{
	u32 scale = take(input, 1) % 32;

	return take(input, 4) >> scale;
}

static void acknowledge(struct input *input, struct rove_cc *cc, struct rove_cc_env *env)
{
	u32 times = 1 + take(input, 1) % 64;
	struct rove_ack ack = {};

	ack.packets = 1 + any_size(input) % 8192;
	ack.rtt_ns = any_size(input);
	ack.skew_ns = take(input, 1) % 8 ? 0 : take(input, 3);
	ack.of_resent = !(take(input, 1) % 8);
	while (times--) {
		env->now_ns += ack.rtt_ns;
		cc->used = ack.packets % 4 ? cc->cwnd : ack.packets;
		if (ack.rtt_ns)
			rove_rtt_add(&cc->rtt, &ack);
		cc->ops->on_ack(cc, env, &ack);
	}
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t len)
{
	struct rove_cc_env env = { .now_ns = NSEC_PER_SEC };
	struct input input = { bytes, len };
	struct rove_cc cc = {};

	rove_cc_start(&cc, take(&input, 1) % 8 ? &rove_delay_ops : &rove_loss_ops);
	env.target_ns = clamp_t(u32, any_size(&input), LEAST_TARGET_NS, NSEC_PER_SEC);
	while (input.left) {
		u32 event = take(&input, 1) % 16;

		if (event <= ROVE_LOSS_UNDONE)
			cc.ops->on_loss(&cc, &env, event);
		else if (event == 7)
			cc.ops->on_mark(&cc, &env);
		else if (event == 8)
			env.epoch++;
		else if (event == 6)
			env.now_ns += any_size(&input);
		else
			acknowledge(&input, &cc, &env);

		assert(cc.cwnd >= 1 && cc.cwnd <= ROVE_CWND_MAX);
		assert(cc.gap_ns <= NSEC_PER_SEC);
	}
	return 0;
}
