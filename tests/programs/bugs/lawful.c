// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Programs that a careless sanitizer would accuse. */
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

#define SIZE 2048

static void send_three(void)
{
	enum queue queue = this_round % 2 ? FIRST : SHARED;
	int i;

	meet();
	for (i = 0; i < 3; i++)
		post_send(queue, fill(mine(i, SIZE), this_round + i), 0);
	complete(3);
}

/* As ibv_rc_pingpong does, it also initializes that buffer late. */
static void one_buffer_for_many_receives(void)
{
	int i;

	for (i = 0; i < 3; i++)
		post_receive(this_round % 2 ? FIRST : SHARED, mine(0, SIZE));
	fill(mine(0, SIZE), 0);
	meet();
	complete(3);
	expect(mine(0, SIZE), this_round + 2);
}

static void offer_data(void)
{
	fill(mine(0, SIZE), this_round);
	fill(mine(1, SIZE), this_round + 1);
	meet();
}

static void reads_of_many_qps_into_one_buffer(void)
{
	meet();
	post_read(FIRST, mine(0, SIZE), theirs(0, SIZE), 0);
	post_read(SECOND, mine(0, SIZE), theirs(1, SIZE), 0);
	post_add(SHARED, mine(0, 8), theirs(2, 8), 0);
	complete(3);
}

static void check_inline_data(void)
{
	meet();
	expect(mine(0, 64), this_round);
}

static void inline_data_reused_at_once(void)
{
	char *data = memset(malloc(64), this_round, 64);

	post_write(FIRST, (struct buffer){data, 64, 0, NULL}, theirs(0, 64), IBV_SEND_INLINE);
	free(data);
	complete(1);
	meet();
}

static void writer(void)
{
	post_write(FIRST, mine(0, 64), hear(), 0);
	complete(1);
	meet();
}

static void unmapped_before_deregistration(void)
{
	struct buffer buffer = enrol(
		mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), SIZE);

	tell(buffer);
	meet();
	post_write(FIRST, buffer, theirs(1, SIZE), 0);
	complete(1);
	munmap(buffer.bytes, SIZE);
	withdraw(buffer);
}

static void source_read_while_pending(void)
{
	struct buffer message = fill(enrol(calloc(1, SIZE), SIZE), this_round);

	post_write(FIRST, message, theirs(0, SIZE), UNSIGNALLED);
	post_write(FIRST, part(message, 0, 8), theirs(1, 8), 0);
	expect(message, this_round);
	complete(1);
	free(message.bytes);
	withdraw(message);
}

static void neighbours_of_pending_buffers_written(void)
{
	struct buffer page = mine(0, 300);

	post_write(FIRST, part(page, 3, 97), theirs(0, 97), 0);
	post_read(FIRST, part(page, 103, 94), theirs(1, 94), 0);
	fill(part(page, 0, 3), this_round);
	fill(part(page, 100, 3), this_round);
	fill(part(page, 197, 100), this_round);
	complete(2);
}

/* None of these takes a pinned page from the process. */
static void forks_protects_and_pages_out(void)
{
	struct buffer slot = mine(0, SLOT);
	pid_t child = this_round % 20 == 1 ? fork() : -1;

	if (!child)
		_exit(0);
	mprotect(slot.bytes, SLOT, PROT_READ);
	mprotect(slot.bytes, SLOT, PROT_READ | PROT_WRITE);
	madvise(slot.bytes, SLOT, MADV_PAGEOUT);
	post_write(FIRST, fill(slot, this_round), theirs(0, SLOT), 0);
	complete(1);
	tell(slot);
	meet();
	wait(NULL);
}

static void serve_fresh_memory(void)
{
	meet();
	post_send(FIRST, fill(mine(0, SIZE), this_round), 0);
	post_write(FIRST, mine(0, SIZE), hear(), 0);
	complete(2);
	meet();
}

/* Valgrind would call this data uninitialized, if it were not told. */
static void data_arrives_in_fresh_memory(void)
{
	struct buffer written = enrol(malloc(SIZE), SIZE);
	char *bytes = malloc(2 * SIZE);
	struct ibv_mr *mr = ibv_reg_mr(pd, bytes, 2 * SIZE, IBV_ACCESS_LOCAL_WRITE);
	struct buffer local = {bytes, 2 * SIZE, mr->lkey, mr};

	post_receive(FIRST, part(local, 0, SIZE));
	meet();
	tell(written);
	meet();
	post_read(FIRST, part(local, SIZE, SIZE), theirs(0, SIZE), 0);
	complete(2);
	expect(local, this_round);
	expect(written, this_round);
	withdraw(local);
	withdraw(written);
	free(bytes);
	free(written.bytes);
}

const struct program lawful_programs[] = {
	PROGRAM(one_buffer_for_many_receives, "-", send_three),
	PROGRAM(reads_of_many_qps_into_one_buffer, "-", offer_data),
	PROGRAM(inline_data_reused_at_once, "-", check_inline_data),
	PROGRAM(unmapped_before_deregistration, "-", writer),
	PROGRAM(source_read_while_pending, "-", NULL),
	PROGRAM(neighbours_of_pending_buffers_written, "-", NULL),
	PROGRAM(forks_protects_and_pages_out, "-", writer),
	PROGRAM(data_arrives_in_fresh_memory, "-", serve_fresh_memory),
	{},
};
