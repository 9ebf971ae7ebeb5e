// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The input is what a peer answers to a long WRITE. A requester must never lose its place. */
#include "fuzz.h"
#include "proto/recovery.h"

static void go_back(struct rove_recovery *rec, u64 now_ns)
{
	rove_recovery_on_loss(rec, true, now_ns);
	rove_recovery_rewind(rec, rec->acked_psn);
}

static void send(struct rove_recovery *rec, u32 packets, u64 now_ns)
{
	while (rove_recovery_repair_due(rec)) {
		assert(rove_psn_within(rec->repair_psn, rec->acked_psn, rec->highest_psn));
		rove_recovery_resent(rec, 1, false, now_ns);
	}
	for (; packets && rove_recovery_admits(rec, 1); packets--)
		rove_recovery_sent(rec, 1, rove_recovery_must_ask(rec), now_ns);

	/* With no answer owed, nothing would ever open the window. */
	assert(!packets || rove_recovery_awaits(rec));
}

/* The peer claims to have @count more packets. */
static void answer(struct rove_recovery *rec, u32 count, bool is_nak, u64 now_ns)
{
	u32 psn = rec->acked_psn + count;

	if (!rove_psn_within(is_nak ? psn : psn - 1, rec->acked_psn, rec->highest_psn))
		return;
	if (count)
		rove_recovery_delivered(rec, psn);
	if (rove_psn_before(rec->next_psn, psn))
		rove_recovery_rewind(rec, psn);
	rove_recovery_take_rtt(rec, now_ns);

	if (is_nak)
		rove_recovery_on_nak(rec, count, now_ns);
	else if (rove_recovery_on_answer(rec))
		go_back(rec, now_ns);
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t len)
{
	struct input input = { bytes, len };
	struct rove_recovery rec;
	u64 now_ns = 1;

	rove_recovery_init(&rec, -take(&input, 1), 256 << take(&input, 1) % 5);
	while (input.left) {
		u32 event = take(&input, 1), count = take(&input, 1);

		now_ns += BIT_ULL(event / 8);
		if (event % 8 < 3)
			send(&rec, count, now_ns);
		else if (event % 8 < 6)
			answer(&rec, count % 64, event % 8 == 5, now_ns);
		else if (rove_recovery_awaits(&rec) &&
			 (event % 8 == 6 || rove_recovery_on_silence(&rec)))
			go_back(&rec, now_ns);

		assert(rove_psn_within(rec.next_psn, rec.acked_psn, rec.highest_psn + 1));
		assert(rec.window.packets && rec.window.packets <= rec.window.ceiling);
	}
	return 0;
}
