// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Programs that give up on a request, and then use its buffer for something else. */
#include "harness.h"

#define SIZE 4096
#define OTHERS 0x7f /* the data of the buffer's next user */

/* After github.com/novitalabs/pegaflow/issues/403. The mend keeps the buffer from the pool. */
static void read_timed_out(void)
{
	struct buffer block = mine(0, SIZE);

	post_read(FIRST, block, theirs(0, SIZE), 0);
	if (completes_within(30))
		return;
	if (!mended)
		fill(block, OTHERS);
	complete(1);
}

/* The same for a batch, and with a longer timeout. */
static void batch_of_reads_timed_out(void)
{
	int i, pending = 24;

	for (i = 0; i < pending; i++)
		post_read(FIRST, part(mine(0, 0), i * 512, 512), theirs(0, 512), 0);
	while (pending && completes_within(250))
		pending--;
	if (mended)
		complete(pending);
	fill(mine(0, 24 * 512), OTHERS + this_round);
	if (!mended)
		complete(pending);
}

/* After github.com/meta-pytorch/monarch/issues/3804: a timeout ends the call, not the request. */
static void write_timed_out(void)
{
	struct buffer tensor = fill(mine(0, SIZE), this_round);
	bool is_pending;

	post_write(FIRST, tensor, theirs(0, SIZE), 0);
	is_pending = !completes_within(100);
	if (!is_pending || !mended)
		fill(tensor, OTHERS);
	complete(is_pending);
}

static void fetch_the_request(void)
{
	post_read(FIRST, mine(0, SIZE), hear(), 0);
	complete(1);
	expect(mine(0, SIZE), this_round);
	post_write(SECOND, mine(0, 8), theirs(1, 8), 0);
	complete(1);
}

/* After github.com/ydb-platform/nbs/issues/5729. The server READs the next request's data. */
static void request_aborted_before_its_read(void)
{
	struct buffer request = fill(mine(0, SIZE), this_round), answer = mine(1, 8);

	tell(request);
	while (!arrives_within(answer, this_round, 30) && mended)
		;
	fill(request, OTHERS);
}

static void write_the_answer(void)
{
	post_write(FIRST, fill(mine(0, SIZE), this_round), hear(), 0);
	complete(1);
	meet();
}

/* The other direction: the server's late WRITE lands in a block that has a new owner. */
static void block_reused_before_the_peers_write(void)
{
	struct buffer block = mine(0, SIZE);

	tell(block);
	while (!arrives_within(block, this_round, 30) && mended)
		;
	fill(block, OTHERS);
	meet();
	expect(block, OTHERS);
}

static void clear_the_head(void)
{
	meet();
	fill(mine(0, 8), 0);
	meet();
	meet();
	expect(mine(0, 8), 0);
}

/*
 * After github.com/deepseek-ai/DeepEP/pull/310. Nobody waits for the last update of a ring's head,
 * which arrives after the ring has been cleared for its next use.
 */
static void head_update_outlives_its_round(void)
{
	post_write(FIRST, fill(mine(0, 8), this_round), theirs(0, 8), IBV_SEND_INLINE);
	complete(mended);
	meet();
	meet();
	complete(!mended);
	meet();
}

const struct program abandonment_bugs[] = {
	PROGRAM(read_timed_out, "buffer_changed", NULL),
	PROGRAM(batch_of_reads_timed_out, "buffer_changed", NULL),
	PROGRAM(write_timed_out, "buffer_changed", NULL),
	PROGRAM(request_aborted_before_its_read, "-", fetch_the_request),
	PROGRAM(block_reused_before_the_peers_write, "-", write_the_answer),
	PROGRAM(head_update_outlives_its_round, "-", clear_the_head),
	{},
};
