// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The real requester and responder, joined by a link that misbehaves at random. */
#include <kunit/test.h>
#include <linux/prandom.h>
#include <linux/sched.h>

#include "../sim/sim.h"

#define PACKETS		1500
#define FIRST_PSN	(U32_MAX - 700)
#define SEEDS		12
#define LATE_TICKS	20
#define OLD_STEPS	200
#define MAX_STEPS	200000

/* In percent. */
struct faults {
	u32 loss;
	u32 duplication;
	u32 lateness;
	u32 marking;
};

struct run {
	struct faults faults;
	bool peer_drops_ooo;
	bool every_operation;	/* if not, only WRITEs */
	bool reconnects;	/* part of the way, and old packets then come back */
	struct rnd_state random;
	struct sim_result total;
};

static u32 below(struct run *run, u32 limit)
{
	return prandom_u32_state(&run->random) % limit;
}

static bool chance(struct run *run, u32 percent)
{
	return below(run, 100) < percent;
}

static struct sim_fate draw_fate(void *arg)
{
	struct run *run = arg;
	struct sim_fate fate = { .marked = chance(run, run->faults.marking) };
	int i;

	fate.copies = chance(run, run->faults.loss) ? 0 : 1 + chance(run, run->faults.duplication);
	for (i = 0; i < fate.copies; i++)
		fate.late_ticks[i] = chance(run, run->faults.lateness) ? below(run, LATE_TICKS) : 0;
	return fate;
}

/* Return: how many messages the packets make. Each ends one with a chance of @percent. */
static u32 post_messages(struct run *run, struct sim *sim, u32 percent)
{
	u32 i, packets = 0, messages = 0;

	for (i = 1; i <= PACKETS; i++) {
		if (++packets < SIM_MAX_PACKETS && i < PACKETS && !chance(run, percent))
			continue;
		sim_post(sim, run->every_operation ? below(run, SIM_OPS) : SIM_WRITE, packets, 0);
		messages++;
		packets = 0;
	}
	return messages;
}

static void play(struct kunit *test, struct run *run, u32 seed)
{
	const struct sim_config config = {
		.first_psn = FIRST_PSN,
		.max_wrs = PACKETS,
		.trains = run->every_operation,
		.peer_queues_ooo = !run->peer_drops_ooo,
		.fate = draw_fate,
		.arg = run,
	};
	struct sim *sim = sim_create(&config);
	struct sim_result result;
	u32 messages, steps;

	KUNIT_ASSERT_NOT_NULL(test, sim);
	prandom_seed_state(&run->random, seed);
	if (run->reconnects) {
		post_messages(run, sim, 10);
		for (steps = 0; steps < OLD_STEPS; steps++)
			sim_step(sim);
		sim_reconnect(sim);
	}
	messages = post_messages(run, sim, seed % 3 ? 3 : 60);
	for (steps = 0; steps < MAX_STEPS && sim_step(sim); steps++) {
		if (run->reconnects && steps < OLD_STEPS)
			sim_replay(sim, below(run, OLD_STEPS));
		cond_resched();
	}
	result = sim_destroy(sim);

	KUNIT_EXPECT_LT_MSG(test, steps, MAX_STEPS, "seed %u", seed);
	KUNIT_EXPECT_FALSE_MSG(test, result.error, "seed %u: %s", seed, result.error);
	KUNIT_EXPECT_EQ_MSG(test, result.completed, messages, "seed %u", seed);
	run->total.requests_sent += result.requests_sent;
	run->total.timeouts += result.timeouts;
	run->total.replayed += result.replayed;
	run->total.cnps += result.cnps;
	run->total.sent_in_runs += result.sent_in_runs;
	run->total.placed_in_runs += result.placed_in_runs;
}

/* Return: the packets sent, in percent of those needed. */
static u32 play_all(struct kunit *test, struct run *run)
{
	u32 seed;

	for (seed = 1; seed <= SEEDS; seed++)
		play(test, run, seed);
	KUNIT_EXPECT_EQ_MSG(test, run->total.timeouts, 0U, "probes should repair every loss");
	return run->total.requests_sent * 100 / (SEEDS * PACKETS);
}

static void link_without_faults_resends_nothing(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, play_all(test, &(struct run){}), 100U);
}

static void link_with_loss_resends_little_more_than_was_lost(struct kunit *test)
{
	KUNIT_EXPECT_LE(test, play_all(test, &(struct run){ .faults.loss = 5 }), 112U);
}

static void link_with_reordering_resends_little(struct kunit *test)
{
	KUNIT_EXPECT_LE(test, play_all(test, &(struct run){ .faults.lateness = 2 }), 108U);
}

static void link_with_every_fault_delivers_once_and_in_order(struct kunit *test)
{
	KUNIT_EXPECT_GT(test, play_all(test, &(struct run){ .faults = { 10, 10, 10 } }), 110U);
}

static void link_to_a_peer_that_queues_nothing_goes_back(struct kunit *test)
{
	struct run dropping = { .faults = { 5, 5, 5 }, .peer_drops_ooo = true };
	struct run queueing = { .faults = dropping.faults };

	KUNIT_EXPECT_GT(test, play_all(test, &dropping), play_all(test, &queueing));
}

static void link_carries_every_operation_in_trains_through_faults_and_marks(struct kunit *test)
{
	struct run run = { .faults = { 2, 2, 2, 2 }, .every_operation = true };

	play_all(test, &run);
	KUNIT_EXPECT_GT(test, run.total.cnps, 0U);
}

static void link_with_some_loss_carries_many_packets_in_runs(struct kunit *test)
{
	struct run run = { .faults.loss = 1, .every_operation = true };

	play_all(test, &run);
	KUNIT_EXPECT_GT(test, run.total.sent_in_runs, SEEDS * PACKETS / 10);
	KUNIT_EXPECT_GT(test, run.total.placed_in_runs, SEEDS * PACKETS / 10);
}

static void link_that_replays_an_earlier_connection_delivers_none_of_it(struct kunit *test)
{
	struct run run = { .faults.loss = 2, .every_operation = true, .reconnects = true };

	play_all(test, &run);
	KUNIT_EXPECT_GT(test, run.total.replayed, 10U * SEEDS);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(link_without_faults_resends_nothing),
	KUNIT_CASE(link_with_loss_resends_little_more_than_was_lost),
	KUNIT_CASE(link_with_reordering_resends_little),
	KUNIT_CASE(link_with_every_fault_delivers_once_and_in_order),
	KUNIT_CASE(link_to_a_peer_that_queues_nothing_goes_back),
	KUNIT_CASE(link_carries_every_operation_in_trains_through_faults_and_marks),
	KUNIT_CASE(link_with_some_loss_carries_many_packets_in_runs),
	KUNIT_CASE(link_that_replays_an_earlier_connection_delivers_none_of_it),
	{}
};

static struct kunit_suite link_suite = { .name = "rove_link", .test_cases = cases };

kunit_test_suite(link_suite);
