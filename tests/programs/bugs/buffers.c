// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Programs that touch a buffer while its request is pending. */
#include "harness.h"

#define SIZE 2048
#define GRH 40

static void receive_on(enum queue queue, uint32_t length)
{
	uint32_t skip = queue == DATAGRAMS ? GRH : 0;

	post_receive(queue, mine(0, skip + length));
	meet();
	complete(1);
	expect(part(mine(0, 0), skip, length), this_round);
}

static void receiver(void)
{
	receive_on(FIRST, SIZE);
}

static void datagram_receiver(void)
{
	receive_on(DATAGRAMS, 512);
}

static void send_on(enum queue queue, uint32_t length)
{
	meet();
	post_send(queue, fill(mine(0, length), this_round), 0);
	complete(1);
}

static void sender(void)
{
	send_on(FIRST, SIZE);
}

static void srq_sender(void)
{
	send_on(SHARED, SIZE);
}

static void datagram_sender(void)
{
	send_on(DATAGRAMS, 512);
}

static void offer_data(void)
{
	fill(mine(0, SIZE), this_round);
	meet();
}

static void clear_after_sending(enum queue queue, uint32_t length)
{
	struct buffer message = fill(mine(0, length), this_round);

	meet();
	post_send(queue, message, 0);
	if (mended)
		complete(1);
	fill(message, 0);
	if (!mended)
		complete(1);
}

/* It treats ibv_post_send() as it would send(). */
static void send_buffer_cleared(void)
{
	clear_after_sending(FIRST, SIZE);
}

static void datagram_buffer_cleared(void)
{
	clear_after_sending(DATAGRAMS, 512);
}

/* Every message of a batch has its header built in the same place. */
static void one_header_for_a_batch(void)
{
	int i;

	for (i = 0; i < 4; i++)
		post_write(FIRST, fill(mine(mended ? i : 0, 32), this_round + i), theirs(i, 32), 0);
	complete(4);
}

/* A ring of four buffers wraps around within eight requests, of which only the last is signalled.
 */
static void ring_wraps_before_signal(void)
{
	int i;

	for (i = 0; i < 8; i++) {
		bool signals = i == 7 || (mended && i == 3);

		post_write(FIRST, fill(mine(i % 4, 256), this_round + i), theirs(i, 256),
			   signals ? 0 : UNSIGNALLED);
		if (signals)
			complete(1);
	}
}

/* With one CQ for two QPs, it takes the first completion for that of the first request. */
static void completion_of_another_qp(void)
{
	post_write(FIRST, fill(mine(0, SIZE), this_round), theirs(0, SIZE), 0);
	post_write(SECOND, fill(mine(1, SIZE), this_round), theirs(1, SIZE), 0);
	complete(mended ? 2 : 1);
	fill(mine(0, SIZE), 0);
	complete(mended ? 0 : 1);
}

/* Small messages were once sent inline, and the code still counts on their being copied. */
static void inline_flag_lost(void)
{
	struct buffer counter = fill(mine(0, 8), this_round);

	post_write(FIRST, counter, theirs(0, 8), mended ? IBV_SEND_INLINE : 0);
	fill(counter, 0);
	complete(1);
}

static __attribute__((noinline)) struct buffer send_from_the_stack(void)
{
	char message[SIZE];
	struct buffer buffer = fill(enrol(memset(message, 0, SIZE), SIZE), this_round);

	post_send(FIRST, buffer, 0);
	if (mended)
		complete(1);
	return buffer;
}

static void stack_buffer_returned_from(void)
{
	struct buffer buffer;

	meet();
	buffer = send_from_the_stack();
	if (!mended)
		complete(1);
	withdraw(buffer);
}

static void free_after_sending(uint32_t length)
{
	struct buffer message = fill(enrol(calloc(1, length), length), this_round);

	post_write(FIRST, message, theirs(0, length), 0);
	if (mended)
		complete(1);
	free(message.bytes);
	if (!mended)
		complete(1);
	withdraw(message);
}

static void source_freed(void)
{
	free_after_sending(SIZE);
}

/* malloc() keeps so small a block in a cache of the thread's. */
static void small_source_freed(void)
{
	free_after_sending(64);
}

/* It prefetches a block, finds that it has no use for it, and frees it. */
static void read_destination_freed(void)
{
	struct buffer block = enrol(calloc(1, SIZE), SIZE);

	meet();
	post_read(FIRST, block, theirs(0, SIZE), 0);
	if (mended)
		complete(1);
	free(block.bytes);
	if (!mended)
		complete(1);
	withdraw(block);
}

/*
 * In a slow round it clears data that has already been placed, which strict cannot see.
 * So it does not stop for wrong data, but goes on to a round that strict can explain.
 */
static void read_destination_cleared(void)
{
	struct buffer block = mine(0, SIZE);

	meet();
	if (mended)
		fill(block, 0);
	post_read(FIRST, block, theirs(0, SIZE), 0);
	if (!mended)
		fill(block, 0);
	complete(1);
	if (mended)
		expect(block, this_round);
}

static void read_used_before_completion(void)
{
	meet();
	post_read(FIRST, mine(0, SIZE), theirs(0, SIZE), 0);
	if (mended)
		complete(1);
	expect(mine(0, SIZE), this_round);
	if (!mended)
		complete(1);
}

/* It does not want the old value, and so points the result at a variable that is in use. */
static void atomic_result_in_use(void)
{
	post_add(FIRST, mine(mended ? 1 : 0, 8), theirs(0, 8), 0);
	fill(mine(0, 8), this_round);
	complete(1);
}

static void clear_after_posting(enum queue queue, uint32_t skip, uint32_t length)
{
	struct buffer buffer = mine(0, skip + length);

	if (mended)
		fill(buffer, 0);
	post_receive(queue, buffer);
	if (!mended)
		fill(buffer, 0);
	meet();
	complete(1);
	expect(part(buffer, skip, length), this_round);
}

static void receive_cleared(void)
{
	clear_after_posting(FIRST, 0, SIZE);
}

static void shared_receive_cleared(void)
{
	clear_after_posting(SHARED, 0, SIZE);
}

static void datagram_receive_cleared(void)
{
	clear_after_posting(DATAGRAMS, GRH, 512);
}

/* It posts a buffer again first, and then goes on to decode the last message in place. */
static void receive_reposted_too_soon(void)
{
	struct buffer buffer = mine(0, SIZE);

	if (!mended)
		post_receive(FIRST, buffer);
	buffer.bytes[SIZE / 2] ^= 0x20;
	if (mended)
		post_receive(FIRST, buffer);
	meet();
	complete(1);
}

const struct program buffer_bugs[] = {
	PROGRAM(send_buffer_cleared, "buffer_changed", receiver),
	PROGRAM(datagram_buffer_cleared, "buffer_changed", datagram_receiver),
	PROGRAM(one_header_for_a_batch, "buffer_changed", NULL),
	PROGRAM(ring_wraps_before_signal, "buffer_changed", NULL),
	PROGRAM(completion_of_another_qp, "buffer_changed", NULL),
	PROGRAM(inline_flag_lost, "buffer_changed", NULL),
	PROGRAM(stack_buffer_returned_from, "buffer_changed", receiver),
	PROGRAM(source_freed, "buffer_changed", NULL),
	PROGRAM(small_source_freed, "buffer_changed", NULL),
	PROGRAM(read_destination_freed, "buffer_changed", offer_data),
	PROGRAM(read_destination_cleared, "buffer_changed", offer_data),
	PROGRAM(read_used_before_completion, "-", offer_data),
	PROGRAM(atomic_result_in_use, "buffer_changed", NULL),
	PROGRAM(receive_cleared, "buffer_changed", sender),
	PROGRAM(shared_receive_cleared, "buffer_changed", srq_sender),
	PROGRAM(datagram_receive_cleared, "buffer_changed", datagram_sender),
	PROGRAM(receive_reposted_too_soon, "buffer_changed", sender),
	{},
};
