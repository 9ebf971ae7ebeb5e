// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The input is some work requests, and what the link does to each packet until the
 * input ends. Every request must then complete, unless the retries were used up.
 * Or the QPs are reconnected part of the way, and the link then replays old packets too.
 */
#include "fuzz.h"
#include "sim/sim.h"

#define MAX_WRS		8
#define MAX_STEPS	100000

static struct sim_fate take_fate(void *input)
{
	u32 choice = take(input, 1), ticks = choice / 8;

	switch (choice % 8) {
	case 1:
	case 2:
		return (struct sim_fate){ .copies = 0 };
	case 3:
		return (struct sim_fate){ .copies = 1, .late_ticks = { ticks * 8 } };
	case 4:
		return (struct sim_fate){ .copies = 2, .late_ticks = { 0, ticks * 8 } };
	default:
		return (struct sim_fate){ .copies = 1, .marked = choice == 5 };
	}
}

static void post_requests(struct input *input, struct sim *sim, u32 count)
{
	while (count--) {
		u32 choice = take(input, 1);

		sim_post(sim, choice % SIM_OPS, 1 + choice / 8, choice & 4 ? 101 : 0);
	}
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t len)
{
	struct input input = { bytes, len };
	u32 i, choice = take(&input, 1), count = 1 + choice % MAX_WRS;
	const struct sim_config config = {
		.first_psn = -take(&input, 1),
		.max_wrs = MAX_WRS,
		.trains = choice & 64,
		.peer_queues_ooo = choice & 128,
		.fate = take_fate,
		.arg = &input,
	};
	struct sim *sim = sim_create(&config);
	bool reconnects = choice & 32;
	struct sim_result result;

	if (reconnects) {
		post_requests(&input, sim, count);
		for (i = take(&input, 1); i; i--)
			sim_step(sim);
		sim_reconnect(sim);
	}
	post_requests(&input, sim, count);
	for (i = 0; sim_step(sim); i++) {
		assert(i < MAX_STEPS);
		if (reconnects && input.left)
			sim_replay(sim, take(&input, 1));
	}

	result = sim_destroy(sim);
	assert_no_error(result.error);
	assert(result.completed + result.failed == count);
	assert(!result.failed || result.out_of_retries);
	return 0;
}
