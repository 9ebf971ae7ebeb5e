// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The requester's and the responder's PSN logic, joined by a link that misbehaves at random. */
#include <kunit/test.h>
#include <linux/prandom.h>
#include <linux/sched.h>

#include "proto/recovery.h"
#include "proto/sequence.h"

#define PACKETS		1500
#define FIRST_PSN	(U32_MAX - 700)
#define SEEDS		12
#define TICK_NS		10000
#define LINK_TICKS	5
#define LATE_TICKS	20
#define TIMEOUT_TICKS	6700
#define LINK_SLOTS	(4 * (LINK_TICKS + LATE_TICKS))

enum kind { NONE, DATA, ACK, NAK };

struct frame {
	enum kind kind;
	u32 psn;	/* 24 bits */
	bool asks;
	u32 payload;	/* its place in the stream */
	u32 due;
};

struct copy {
	struct rove_held held;
	struct frame frame;
};

/* In percent. */
struct faults {
	u32 loss;
	u32 duplication;
	u32 lateness;
};

struct run {
	struct kunit *test;
	struct faults faults;
	bool peer_holds;
	struct rnd_state random;
	struct frame link[LINK_SLOTS];
	u32 tick;

	struct rove_recovery rec;
	bool ends_message[PACKETS];
	u32 progress_tick;
	u32 sent;
	u32 timeouts;

	struct rove_sequence seq;
	struct copy copies[PACKETS];
	u32 delivered;
};

static bool chance(struct run *run, u32 percent)
{
	return prandom_u32_state(&run->random) % 100 < percent;
}

static u64 now_ns(const struct run *run)
{
	return (u64)(run->tick + 1) * TICK_NS;
}

/* A link that is full drops the frame. */
static void transmit(struct run *run, enum kind kind, u32 psn, bool asks)
{
	u32 copies = chance(run, run->faults.loss) ? 0 : 1 + chance(run, run->faults.duplication);
	int i;

	for (i = 0; i < LINK_SLOTS && copies; i++) {
		u32 delay = LINK_TICKS;

		if (run->link[i].kind != NONE)
			continue;
		if (chance(run, run->faults.lateness))
			delay += prandom_u32_state(&run->random) % LATE_TICKS;
		run->link[i] = (struct frame){ kind, psn & ROVE_PSN_MASK, asks, psn - FIRST_PSN,
					       run->tick + delay };
		copies--;
	}
}

static void answer(struct run *run, enum rove_answer how, u32 psn)
{
	if (how == ROVE_NAK_HOLE)
		transmit(run, NAK, run->seq.expected_psn, false);
	else if (how != ROVE_SAY_NOTHING)
		transmit(run, ACK, how == ROVE_ACK_IT ? psn : run->seq.expected_psn - 1, false);
}

static void execute(struct run *run, const struct frame *frame)
{
	KUNIT_ASSERT_EQ(run->test, frame->payload, run->delivered);
	run->delivered++;
	run->seq.expected_psn++;
	run->seq.nak_sent = false;
}

static void respond(struct run *run, const struct frame *frame)
{
	struct rove_sequence *seq = &run->seq;
	u32 psn = rove_psn_widen(frame->psn, seq->expected_psn);
	struct copy *copy = &run->copies[frame->payload];
	struct rove_held *held;

	if (rove_psn_before(psn, seq->expected_psn)) {
		answer(run, rove_sequence_on_duplicate(seq, psn, frame->asks), psn);
	} else if (psn != seq->expected_psn) {
		copy->held.psn = psn;
		copy->frame = *frame;
		if (run->peer_holds)
			rove_sequence_hold(seq, &copy->held);
		answer(run, rove_sequence_on_early(seq, psn), psn);
	} else {
		execute(run, frame);
		while ((held = rove_sequence_release(seq, false)))
			execute(run, &container_of(held, struct copy, held)->frame);
		if (seq->has_gap)
			answer(run, rove_sequence_on_filled(seq, psn, psn + 1, frame->asks), psn);
		else if (frame->asks)
			answer(run, ROVE_ACK_IT, psn);
	}
}

static void go_back(struct run *run)
{
	rove_recovery_on_loss(&run->rec, true, now_ns(run));
	rove_recovery_rewind(&run->rec, run->rec.acked_psn);
}

static void complete_to(struct run *run, const struct frame *frame)
{
	struct rove_recovery *rec = &run->rec;
	u32 psn = rove_psn_widen(frame->psn, rec->acked_psn);
	u32 end_psn = psn + (frame->kind == ACK);
	bool progressed = end_psn != rec->acked_psn;

	if (!rove_psn_within(psn, rec->acked_psn, rec->highest_psn))
		return;
	KUNIT_ASSERT_LE(run->test, end_psn - FIRST_PSN, run->delivered);
	if (progressed) {
		rove_recovery_delivered(rec, end_psn);
		run->progress_tick = run->tick;
	}
	if (rove_psn_before(rec->next_psn, end_psn))
		rove_recovery_rewind(rec, end_psn);
	rove_recovery_take_rtt(rec, now_ns(run));

	if (frame->kind == NAK)
		rove_recovery_on_nak(rec, progressed, now_ns(run));
	else if (rove_recovery_on_answer(rec))
		go_back(run);
}

/* Sends at most one packet a tick. */
static void request(struct run *run)
{
	struct rove_recovery *rec = &run->rec;
	u32 index = rec->next_psn - FIRST_PSN;

	if (rove_recovery_awaits(rec) && run->tick - run->progress_tick > TIMEOUT_TICKS) {
		run->timeouts++;
		run->progress_tick = run->tick;
		go_back(run);
	} else if (rove_recovery_repair_due(rec)) {
		transmit(run, DATA, rec->repair_psn, true);
		rove_recovery_resent(rec, 1, false, now_ns(run));
		run->sent++;
	} else if (index < PACKETS && rove_recovery_admits(rec, 1)) {
		bool asks = run->ends_message[index] || rove_recovery_must_ask(rec);

		transmit(run, DATA, rec->next_psn, asks);
		rove_recovery_sent(rec, 1, asks, now_ns(run));
		run->sent++;
	} else if (rove_recovery_awaits(rec)) {
		u64 probe_ns = rove_recovery_probe_time(rec, now_ns(run));

		if (probe_ns && now_ns(run) >= probe_ns && rove_recovery_on_silence(rec))
			go_back(run);
	}
}

static void take_frames(struct run *run)
{
	int i;

	for (i = 0; i < LINK_SLOTS; i++) {
		struct frame frame = run->link[i];

		if (frame.kind == NONE || frame.due > run->tick)
			continue;
		run->link[i].kind = NONE;
		if (frame.kind == DATA)
			respond(run, &frame);
		else
			complete_to(run, &frame);
	}
}

static void play(struct run *run, u32 seed)
{
	int i;

	prandom_seed_state(&run->random, seed);
	for (i = 0; i < PACKETS; i++)
		run->ends_message[i] = chance(run, seed % 3 ? 3 : 60) || i == PACKETS - 1;
	rove_recovery_init(&run->rec, FIRST_PSN, 1024);
	rove_sequence_start(&run->seq, FIRST_PSN);

	for (; run->rec.acked_psn != (u32)(FIRST_PSN + PACKETS); run->tick++) {
		KUNIT_ASSERT_LT_MSG(run->test, run->tick, 30U * TIMEOUT_TICKS, "seed %u", seed);
		take_frames(run);
		request(run);
		KUNIT_ASSERT_LE(run->test, run->rec.highest_psn - run->rec.acked_psn,
				ROVE_WINDOW_MAX);
		cond_resched();
	}
	KUNIT_EXPECT_EQ(run->test, run->delivered, (u32)PACKETS);
	KUNIT_EXPECT_TRUE(run->test, list_empty(&run->seq.held));
}

/* Return: the packets sent, in percent of those needed. */
static u32 play_all(struct kunit *test, struct faults faults, bool peer_holds)
{
	struct run *run = kunit_kmalloc(test, sizeof(*run), GFP_KERNEL);
	u32 seed, sent = 0, timeouts = 0;

	KUNIT_ASSERT_NOT_NULL(test, run);
	for (seed = 1; seed <= SEEDS; seed++) {
		memset(run, 0, sizeof(*run));
		run->test = test;
		run->faults = faults;
		run->peer_holds = peer_holds;
		play(run, seed);
		sent += run->sent;
		timeouts += run->timeouts;
	}
	/* Only a loss before the first round trip has been timed should need one. */
	KUNIT_EXPECT_LE(test, timeouts, SEEDS / 2U);
	return sent * 100 / (SEEDS * PACKETS);
}

static void schedule_without_faults_resends_nothing(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, play_all(test, (struct faults){}, true), 100U);
}

static void schedule_of_loss_resends_little_more_than_was_lost(struct kunit *test)
{
	KUNIT_EXPECT_LE(test, play_all(test, (struct faults){ .loss = 5 }, true), 112U);
}

static void schedule_of_reordering_resends_little(struct kunit *test)
{
	KUNIT_EXPECT_LE(test, play_all(test, (struct faults){ .lateness = 2 }, true), 108U);
}

static void schedule_of_every_fault_delivers_once_and_in_order(struct kunit *test)
{
	KUNIT_EXPECT_GT(test, play_all(test, (struct faults){ 10, 10, 10 }, true), 110U);
}

static void schedule_with_a_peer_that_holds_nothing_goes_back(struct kunit *test)
{
	KUNIT_EXPECT_GT(test, play_all(test, (struct faults){ 5, 5, 5 }, false), 130U);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(schedule_without_faults_resends_nothing),
	KUNIT_CASE(schedule_of_loss_resends_little_more_than_was_lost),
	KUNIT_CASE(schedule_of_reordering_resends_little),
	KUNIT_CASE(schedule_of_every_fault_delivers_once_and_in_order),
	KUNIT_CASE(schedule_with_a_peer_that_holds_nothing_goes_back),
	{}
};

static struct kunit_suite schedule_suite = { .name = "rove_schedule", .test_cases = cases };

kunit_test_suite(schedule_suite);
