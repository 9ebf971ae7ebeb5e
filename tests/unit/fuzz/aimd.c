// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The input is ACKs with any round trip, losses, marks and pauses, in any order. */
#include "fuzz.h"
#include "cc/algorithms.h"
#include "cc/pacer.h"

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
	ack.of_resent = !(take(input, 1) % 8);
	while (times--) {
		env->now_ns += ack.rtt_ns;
		env->in_flight = ack.packets % 4 ? cc->cwnd : ack.packets;
		if (ack.rtt_ns)
			rove_rtt_add(&cc->rtt, &ack);
		cc->ops->on_ack(cc, env, ack.packets);
	}
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t len)
{
	struct rove_cc_settings settings;
	struct rove_cc_env env = { .settings = &settings, .now_ns = NSEC_PER_SEC };
	struct input input = { bytes, len };
	struct rove_cc cc = {};

	rove_cc_start(&cc, take(&input, 1) % 8 ? &rove_aimd_ops : &rove_aimd_beside_dcqcn_ops);
	rove_cc_settings_init(&settings);
	if (take(&input, 1) % 2)
		settings.delay_target_us = clamp_t(u32, any_size(&input), 10, USEC_PER_SEC);
	env.mtu = 256 << take(&input, 1) % 5;
	env.ack_timeout = take(&input, 1) % 32;
	while (input.left) {
		u32 event = take(&input, 1) % 16;

		if (event <= ROVE_LOSS_SPURIOUS)
			cc.ops->on_loss(&cc, &env, event);
		else if (event == 7)
			cc.ops->on_mark(&cc, &env);
		else if (event == 6)
			env.now_ns += any_size(&input);
		else
			acknowledge(&input, &cc, &env);

		assert(cc.cwnd >= 1 && cc.cwnd <= ROVE_CWND_MAX);
		assert(rove_pacer_quota(&cc, env.mtu) >= 1);
	}
	return 0;
}
