// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The input is forged packets, which reach a requester and a responder in the middle
 * of their work. Neither may go outside a buffer, complete out of order, or get stuck.
 */
#include "fuzz.h"
#include "sim/sim.h"

#define WRS		4
#define MAX_STEPS	100000

static struct sim_fate perfect_link(void *arg)
{
	return (struct sim_fate){ .copies = 1 };
}

/* Its PSN, key and lengths are mostly close to right, or few would get past the first check. */
static void forge_packet(struct input *input, struct sim *sim, u8 opcode)
{
	u32 traits = rove_opcode_traits(opcode), choice = take(input, 1);
	enum sim_side to = traits & ROVE_IS_RESPONSE ? SIM_REQUESTER : SIM_RESPONDER;
	u32 psn = sim_psn(sim, to) + choice % 32 - 24;
	struct rove_packet pkt = {};
	u32 len = 0;

	if (!traits)
		return;
	if (traits & ROVE_HAS_PAYLOAD)
		len = choice & 32 ? take(input, 1) : SIM_MTU;
	rove_packet_init(&pkt, opcode, 0, psn, len);
	pkt.ack_request = choice & 64;
	pkt.rkey = SIM_KEY + (choice == U8_MAX);
	if (traits & ROVE_HAS_AETH)
		pkt.syndrome = take(input, 1);
	if (traits & (ROVE_HAS_RETH | ROVE_HAS_ATOMIC_ETH)) {
		pkt.addr = take(input, 2) * 8;
		pkt.dma_len = take(input, 1) * 32;
	}
	sim_inject(sim, to, &pkt);
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t len)
{
	struct input input = { bytes, len };
	const struct sim_config config = {
		.first_psn = -take(&input, 1),
		.max_wrs = WRS,
		.trains = true,
		.peer_queues_ooo = true,
		.fate = perfect_link,
	};
	struct sim *sim = sim_create(&config);
	struct sim_result result;
	u32 i, choice;

	for (i = 0; i < WRS; i++) {
		choice = take(&input, 1);
		sim_post(sim, choice % SIM_OPS, 1 + choice / 16, 0);
	}
	while (input.left) {
		choice = take(&input, 1);
		forge_packet(&input, sim, choice % ROVE_OP_COUNT);
		for (i = 0; i < choice / ROVE_OP_COUNT; i++)
			sim_step(sim);
	}
	for (i = 0; sim_step(sim); i++)
		assert(i < MAX_STEPS);

	result = sim_destroy(sim);
	assert_no_error(result.error);
	assert(result.completed + result.failed == WRS);
	return 0;
}
