// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Programs that rely on an order that the verbs do not promise. They fail by their data. */
#include "harness.h"

#define SIZE 8192

static void await_flag_in(int data_slot, int flag_slot)
{
	meet();
	spin_until(mine(flag_slot, 8), this_round);
	expect(mine(data_slot, SIZE), this_round);
}

static void await_flag(void)
{
	await_flag_in(0, 1);
}

/* It has a QP for data and one for control. */
static void flag_on_another_qp(void)
{
	struct buffer data = fill(mine(0, SIZE), this_round);

	meet();
	post_write(FIRST, data, theirs(0, SIZE), 0);
	post_write(mended ? FIRST : SECOND, part(data, 0, 8), theirs(1, 8), 0);
	complete(2);
}

static void await_immediate(void)
{
	post_receive(SECOND, mine(1, 8));
	meet();
	complete(1);
	expect(mine(0, SIZE), this_round);
}

/* A message is striped over two QPs, and the last stripe announces it. */
static void stripes_announced_by_the_last(void)
{
	struct buffer data = fill(mine(0, SIZE), this_round);

	meet();
	post_write(FIRST, part(data, 0, SIZE / 2), theirs(0, SIZE / 2), 0);
	complete(mended);
	post(SECOND, IBV_WR_RDMA_WRITE_WITH_IMM, part(data, SIZE / 2, SIZE / 2),
	     part(theirs(0, SIZE), SIZE / 2, SIZE / 2), 0);
	complete(2 - mended);
}

static void poll_the_last_byte(void)
{
	struct buffer message = mine(mended ? 0 : RELAXED, SIZE);

	tell(message);
	spin_until(message, this_round);
	expect(message, this_round);
}

/* github.com/ofiwg/libfabric/issues/655 tells of MPIs that poll the last byte. */
static void last_byte_polled_with_relaxed_ordering(void)
{
	post_write(FIRST, fill(mine(0, SIZE), this_round), hear(), 0);
	complete(1);
}

static void await_relaxed_flag(void)
{
	await_flag_in(RELAXED, mended ? 1 : RELAXED + 1);
}

/* github.com/linux-rdma/rdma-core/pull/1413 has the manual say what relaxed ordering changes. */
static void flag_with_relaxed_ordering(void)
{
	struct buffer data = fill(mine(0, SIZE), this_round);

	meet();
	post_write(FIRST, data, theirs(RELAXED, SIZE), 0);
	post_write(FIRST, part(data, 0, 8), theirs(mended ? 1 : RELAXED + 1, 8), 0);
	complete(2);
}

static void offer_data(void)
{
	fill(mine(0, SIZE), this_round);
	meet();
}

/* After github.com/openucx/ucx/issues/7215: it takes a block and clears it, with no fence. */
static void write_behind_unfenced_read(void)
{
	meet();
	post_read(FIRST, mine(0, SIZE), theirs(0, SIZE), 0);
	post_write(FIRST, mine(1, SIZE), theirs(0, SIZE), mended ? IBV_SEND_FENCE : 0);
	complete(2);
	expect(mine(0, SIZE), this_round);
}

static void lend_until_told(void)
{
	post_receive(FIRST, mine(1, 8));
	offer_data();
	complete(1);
	fill(mine(0, SIZE), 0);
}

/* A rendezvous: the SEND that gives the buffer back to its owner follows the READ at once. */
static void release_behind_unfenced_read(void)
{
	meet();
	post_read(FIRST, mine(0, SIZE), theirs(0, SIZE), 0);
	post_send(FIRST, mine(1, 8), mended ? IBV_SEND_FENCE : 0);
	complete(2);
	expect(mine(0, SIZE), this_round);
}

static void check_the_copy(void)
{
	offer_data();
	meet();
	expect(mine(1, SIZE), this_round);
}

/* After github.com/openucx/ucx/issues/8221: the fence is on the READ, not on what follows it. */
static void forwards_an_unfenced_read(void)
{
	meet();
	post_read(FIRST, mine(0, SIZE), theirs(0, SIZE), mended ? 0 : IBV_SEND_FENCE);
	post_write(FIRST, mine(0, SIZE), theirs(1, SIZE), mended ? IBV_SEND_FENCE : 0);
	complete(2);
	meet();
}

/* The mend has a word for each side. */
static void count_with_the_cpu(void)
{
	uint64_t *words = (uint64_t *)mine(0, 16).bytes, added = 0;

	fill(mine(0, 16), 0);
	meet();
	for (; !has_news(); added++, nap())
		__atomic_fetch_add(words + mended, 1, __ATOMIC_SEQ_CST);
	meet();
	if (words[0] + words[1] != added + 1)
		fail("a count has been lost");
}

static void counter_shared_with_the_cpu(void)
{
	meet();
	post_add(FIRST, mine(0, 8), theirs(0, 8), 0);
	complete(1);
	meet();
}

const struct program order_bugs[] = {
	PROGRAM(flag_on_another_qp, "qp_order", await_flag),
	PROGRAM(stripes_announced_by_the_last, "qp_order", await_immediate),
	PROGRAM(last_byte_polled_with_relaxed_ordering, "relaxed_write", poll_the_last_byte),
	PROGRAM(flag_with_relaxed_ordering, "relaxed_write", await_relaxed_flag),
	PROGRAM(write_behind_unfenced_read, "late_read", offer_data),
	PROGRAM(release_behind_unfenced_read, "late_read", lend_until_told),
	PROGRAM(forwards_an_unfenced_read, "early_source", check_the_copy),
	PROGRAM(counter_shared_with_the_cpu, "split_atomic", count_with_the_cpu),
	{},
};
