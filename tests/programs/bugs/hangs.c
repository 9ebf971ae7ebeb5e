// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Programs that wait for what will never come. They fail, where real ones would wait for ever. */
#include <poll.h>

#include "harness.h"

#define PATIENCE_MS 500

/* sleep_until_event() has polled a completion, to see whether it hangs. */
static bool polled_early;

static void arm(void)
{
	if (ibv_req_notify_cq(cq, 0))
		fail("ibv_req_notify_cq() has failed");
}

/* On a slow machine it only waits for longer: a hang is a completion that has brought no event. */
static void sleep_until_event(void)
{
	struct pollfd channel = {cq->channel->fd, POLLIN, 0};
	struct ibv_cq *woken;
	void *context;

	while (!poll(&channel, 1, PATIENCE_MS)) {
		if (polled_early)
			fail("it hangs");
		polled_early = has_completed();
	}
	if (ibv_get_cq_event(cq->channel, &woken, &context))
		fail("ibv_get_cq_event() has failed");
	ibv_ack_cq_events(woken, 1);
}

static bool poll_once(void)
{
	bool found = polled_early || has_completed();

	polled_early = false;
	return found;
}

static void post_one(void)
{
	post_write(FIRST, mine(0, 64), theirs(0, 64), 0);
}

static void cq_armed_only_once(void)
{
	if (mended || this_round == 1)
		arm();
	post_one();
	sleep_until_event();
	poll_once();
}

/* A completion may come between the poll and the arming. */
static void no_poll_after_arming(void)
{
	post_one();
	while (!poll_once()) {
		arm();
		if (mended && poll_once())
			break;
		sleep_until_event();
	}
}

/* After github.com/linux-rdma/perftest/issues/137: it does not empty the CQ when it is woken. */
static void one_poll_for_each_event(void)
{
	int pending = 2;

	arm();
	post_one();
	post_one();
	while (pending) {
		sleep_until_event();
		arm();
		pending -= poll_once();
		while (mended && poll_once())
			pending--;
	}
}

/* The send queue fills up, and nothing will ever free its slots. */
static void nothing_signalled(void)
{
	bool signals = mended && this_round % 8 == 0;

	post_write(FIRST, mine(0, 64), theirs(0, 64), signals ? 0 : UNSIGNALLED);
	complete(signals);
}

const struct program hang_bugs[] = {
	PROGRAM(cq_armed_only_once, "-", NULL),
	PROGRAM(no_poll_after_arming, "-", NULL),
	PROGRAM(one_poll_for_each_event, "-", NULL),
	PROGRAM(nothing_signalled, "queue_full", NULL),
	{},
};
