// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The input is the PSNs that reach a responder. Each must be executed once, and as soon as it can. */
#include <stdlib.h>

#include "fuzz.h"
#include "proto/sequence.h"

#define MAX_PACKETS	4096

static void execute_held(struct rove_sequence *seq)
{
	struct rove_held *packet;

	while ((packet = rove_sequence_release(seq, false))) {
		assert(packet->psn == seq->expected_psn);
		seq->expected_psn++;
		free(packet);
	}
}

static void hold(struct rove_sequence *seq, u32 psn, bool is_new)
{
	struct rove_held *packet = calloc(1, sizeof(*packet));
	bool was_silent = seq->nak_sent;

	packet->psn = psn;
	assert(rove_sequence_hold(seq, packet) == is_new);
	if (!is_new)
		free(packet);
	assert(rove_sequence_on_early(seq, psn) == (was_silent ? ROVE_SAY_NOTHING : ROVE_NAK_HOLE));
}

static void receive(struct rove_sequence *seq, u32 psn, bool asks, bool is_new)
{
	if (rove_psn_before(psn, seq->expected_psn)) {
		enum rove_answer answer = rove_sequence_on_duplicate(seq, psn, asks);

		assert(answer != ROVE_NAK_HOLE && !(asks && answer == ROVE_SAY_NOTHING));
	} else if (psn != seq->expected_psn) {
		hold(seq, psn, is_new);
	} else {
		seq->nak_sent = false;
		seq->expected_psn++;
		if (!seq->has_gap)
			return;
		execute_held(seq);
		assert((rove_sequence_on_filled(seq, psn, psn + 1, asks) != ROVE_SAY_NOTHING) == asks);
	}
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t len)
{
	struct input input = { bytes, len };
	u32 first = -take(&input, 1), in_a_row = 0;
	bool arrived[MAX_PACKETS + 1] = {};
	struct rove_sequence seq;
	struct rove_held *packet;

	rove_sequence_start(&seq, first);
	while (input.left) {
		u32 choice = take(&input, 1), index = in_a_row + choice % 16 - 4;

		if (index >= MAX_PACKETS)
			continue;
		receive(&seq, first + index, choice & 16, !arrived[index]);
		for (arrived[index] = true; arrived[in_a_row];)
			in_a_row++;
		assert(seq.expected_psn == first + in_a_row);
	}
	while ((packet = rove_sequence_release(&seq, true)))
		free(packet);
	return 0;
}
