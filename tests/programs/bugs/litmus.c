// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Litmus tests, in the manner of "Semantics of Remote Direct Memory Access" (OOPSLA 2024). Each
 * prints a letter for each round: 'o' if the accesses took effect in the order of their posts, and
 * 'X' if not. A test that has a reason must show both, and any other only the first.
 */
#include <stdio.h>

#include "harness.h"

#define SIZE 3000

static void observe(bool in_order)
{
	putchar(in_order ? 'o' : 'X');
}

/* The server waits for the flag, and then looks at the data. */
static void observer(void)
{
	struct buffer data = hear(), flag = hear();

	meet();
	while (!holds(flag, this_round))
		nap();
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	observe(holds(data, this_round));
}

static struct buffer show_observer(struct buffer data, struct buffer flag)
{
	tell(data);
	tell(flag);
	meet();
	return fill(mine(0, SIZE), this_round);
}

static void data_then_flag(int data_slot, enum queue flag_queue, int flag_slot, bool waits)
{
	struct buffer source = show_observer(theirs(data_slot, SIZE), theirs(flag_slot, 8));

	post_write(FIRST, source, theirs(data_slot, SIZE), 0);
	complete(waits);
	post_write(flag_queue, part(source, 0, 8), theirs(flag_slot, 8), 0);
	complete(2 - waits);
}

static void writes_of_two_qps(void)
{
	data_then_flag(0, SECOND, 1, false);
}

static void writes_of_one_qp(void)
{
	data_then_flag(0, FIRST, 1, false);
}

static void relaxed_write_completed_before_another_qps(void)
{
	data_then_flag(RELAXED, SECOND, 1, true);
}

static void two_relaxed_writes(void)
{
	data_then_flag(RELAXED, FIRST, RELAXED + 1, false);
}

static void relaxed_write_then_ordinary_write(void)
{
	data_then_flag(RELAXED, FIRST, 1, false);
}

static void one_write(struct buffer target)
{
	post_write(FIRST, part(show_observer(target, last_word(target)), 0, target.length), target,
		   0);
	complete(1);
}

static void within_a_relaxed_write(void)
{
	one_write(theirs(RELAXED, SIZE));
}

static void within_a_relaxed_packet(void)
{
	one_write(theirs(RELAXED, 256));
}

static void within_an_ordinary_write(void)
{
	one_write(theirs(0, SIZE));
}

static void observer_of_a_completion(void)
{
	post_receive(FIRST, mine(0, 8));
	meet();
	complete(1);
	observe(holds(mine(RELAXED, SIZE), this_round));
}

static void relaxed_write_with_immediate(void)
{
	meet();
	post(FIRST, IBV_WR_RDMA_WRITE_WITH_IMM, fill(mine(0, SIZE), this_round),
	     theirs(RELAXED, SIZE), 0);
	complete(1);
}

static void relaxed_write_then_send(void)
{
	meet();
	post_write(FIRST, fill(mine(0, SIZE), this_round), theirs(RELAXED, SIZE), 0);
	post_send(FIRST, mine(0, 8), 0);
	complete(2);
}

static void relaxed_write_then_read(void)
{
	post_write(FIRST, fill(mine(0, SIZE), this_round), theirs(RELAXED, SIZE), 0);
	post_read(FIRST, mine(1, SIZE), theirs(RELAXED, SIZE), 0);
	complete(2);
	observe(holds(mine(1, SIZE), this_round));
}

static void read_then_overwrite(unsigned int flags)
{
	post_read(FIRST, mine(1, 8), theirs(0, 8), 0);
	post_write(FIRST, fill(mine(0, 8), this_round), theirs(0, 8), flags);
	complete(2);
	observe(holds(mine(1, 8), this_round - 1));
}

static void read_then_write(void)
{
	read_then_overwrite(0);
}

static void read_then_fenced_write(void)
{
	read_then_overwrite(IBV_SEND_FENCE);
}

static void observer_of_a_copy(void)
{
	fill(mine(0, 8), this_round);
	meet();
	meet();
	observe(holds(mine(1, 8), this_round));
}

static void read_then_forward(unsigned int flags)
{
	meet();
	post_read(FIRST, mine(0, 8), theirs(0, 8), 0);
	post_write(FIRST, mine(0, 8), theirs(1, 8), flags);
	complete(2);
	meet();
}

static void read_then_write_from_its_buffer(void)
{
	read_then_forward(0);
}

static void read_then_fenced_write_from_its_buffer(void)
{
	read_then_forward(IBV_SEND_FENCE);
}

/* The READ brings zeros, which the WRITE must not carry. */
static void write_then_read_into_its_buffer(void)
{
	meet();
	post_write(FIRST, fill(mine(0, 8), this_round), theirs(1, 8), 0);
	post_read(FIRST, mine(0, 8), theirs(2, 8), 0);
	complete(2);
	meet();
}

static void add_with_the_cpu(void)
{
	uint64_t *word = (uint64_t *)fill(mine(0, 8), 0).bytes, added = 0;

	meet();
	for (; !has_news(); added++, nap())
		__atomic_fetch_add(word, 1, __ATOMIC_SEQ_CST);
	meet();
	observe(*word == added + 1);
}

static void atomic_against_the_cpu(void)
{
	meet();
	post_add(FIRST, mine(0, 8), theirs(0, 8), 0);
	complete(1);
	meet();
}

/* Each atomic must find another of the next four values. */
static void atomics_of_two_qps(void)
{
	uint64_t first = 4 * (this_round - 1), seen = 0;
	int i;

	for (i = 0; i < 4; i++)
		post_add(i % 2 ? SECOND : FIRST, mine(i, 8), theirs(0, 8), 0);
	complete(4);
	for (i = 0; i < 4; i++)
		seen |= 1ULL << (*(uint64_t *)mine(i, 8).bytes - first) % 64;
	observe(seen == 0xf);
}

static void atomic_then_read(void)
{
	post_add(FIRST, mine(0, 8), theirs(0, 8), 0);
	post_read(FIRST, mine(1, 8), theirs(0, 8), 0);
	complete(2);
	observe(*(uint64_t *)mine(1, 8).bytes == (uint64_t)this_round);
}

const struct program litmus_tests[] = {
	PROGRAM(writes_of_two_qps, "qp_order", observer),
	PROGRAM(writes_of_one_qp, "-", observer),
	PROGRAM(relaxed_write_completed_before_another_qps, "-", observer),
	PROGRAM(two_relaxed_writes, "relaxed_write", observer),
	PROGRAM(relaxed_write_then_ordinary_write, "-", observer),
	PROGRAM(within_a_relaxed_write, "relaxed_write", observer),
	PROGRAM(within_a_relaxed_packet, "relaxed_write", observer),
	PROGRAM(within_an_ordinary_write, "-", observer),
	PROGRAM(relaxed_write_with_immediate, "-", observer_of_a_completion),
	PROGRAM(relaxed_write_then_send, "-", observer_of_a_completion),
	PROGRAM(relaxed_write_then_read, "-", NULL),
	PROGRAM(read_then_write, "late_read", NULL),
	PROGRAM(read_then_fenced_write, "-", NULL),
	PROGRAM(read_then_write_from_its_buffer, "early_source", observer_of_a_copy),
	PROGRAM(read_then_fenced_write_from_its_buffer, "-", observer_of_a_copy),
	PROGRAM(write_then_read_into_its_buffer, "-", observer_of_a_copy),
	PROGRAM(atomic_against_the_cpu, "split_atomic", add_with_the_cpu),
	PROGRAM(atomics_of_two_qps, "-", NULL),
	PROGRAM(atomic_then_read, "-", NULL),
	{},
};
