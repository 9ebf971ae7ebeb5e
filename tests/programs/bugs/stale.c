// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Programs that use an MR whose pages have left their address. None of them checks its data. */
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

#define SIZE (4 * getpagesize())
#define LARGE (512 * 1024)

static char *map(void *address, size_t length)
{
	void *bytes = mmap(address, length, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);

	if (bytes == MAP_FAILED)
		fail("mmap() has failed");
	return bytes;
}

/* A cache of one registration, which knows it by its address. */
static struct buffer cached;

static struct buffer look_up(char *bytes, uint32_t length)
{
	if (cached.mr && cached.bytes != bytes) {
		withdraw(cached);
		cached.mr = NULL;
	}
	if (!cached.mr)
		cached = enrol(bytes, length);
	return cached;
}

/* What the bugs lack. */
static void invalidate_if_mended(void)
{
	if (mended)
		cached.bytes = NULL;
}

static void write_from(char *bytes, uint32_t length)
{
	post_write(FIRST, fill(part(look_up(bytes, length), length / 2, 64), this_round),
		   theirs(0, 64), 0);
	complete(1);
}

/* After github.com/ofi-cray/libfabric-cray/issues/1350. */
static void cache_misses_munmap(void)
{
	char *bytes = map(NULL, SIZE);

	write_from(bytes, SIZE);
	munmap(bytes, SIZE);
	invalidate_if_mended();
}

/* The allocator gives a large block back to the kernel, by calls that no hook sees. */
static void cache_misses_free(void)
{
	char *bytes = malloc(LARGE);

	write_from(bytes, LARGE);
	free(bytes);
	malloc_trim(0);
	invalidate_if_mended();
}

static void cache_misses_brk(void)
{
	char *bytes = sbrk(2 * SIZE);

	write_from(bytes, 2 * SIZE);
	if (sbrk(0) == bytes + 2 * SIZE)
		sbrk(-2 * SIZE);
	invalidate_if_mended();
}

static char *lasting_memory(void)
{
	static char *bytes;

	if (!bytes)
		bytes = map(NULL, SIZE);
	return bytes;
}

/* github.com/open-mpi/ompi/issues/4509 asks whether a cache needs to hear of madvise(). */
static void cache_misses_madvise(void)
{
	write_from(lasting_memory(), SIZE);
	madvise(lasting_memory() + SIZE / 2, SIZE / 2, MADV_DONTNEED);
	invalidate_if_mended();
}

/* The pages move away, as in a realloc(), and other memory comes to their old address. */
static void cache_misses_mremap(void)
{
	char *bytes = lasting_memory(), *elsewhere = map(NULL, SIZE);

	write_from(bytes, SIZE);
	mremap(bytes, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere);
	map(bytes, SIZE);
	munmap(elsewhere, SIZE);
	invalidate_if_mended();
}

/* An arena is cleared by mapping fresh pages over it. */
static void read_into_memory_mapped_over(void)
{
	post_read(FIRST, part(look_up(lasting_memory(), SIZE), 0, 64), theirs(0, 64), 0);
	complete(1);
	map(lasting_memory(), SIZE);
	invalidate_if_mended();
}

static void sender(void)
{
	post_send(FIRST, mine(0, 64), 0);
	complete(1);
}

static void receive_into_discarded_pages(void)
{
	post_receive(FIRST, look_up(lasting_memory(), SIZE));
	complete(1);
	madvise(lasting_memory(), SIZE, MADV_DONTNEED);
	invalidate_if_mended();
}

static void unmapped_while_pending(void)
{
	struct buffer message = enrol(map(NULL, SIZE), SIZE);

	post_write(FIRST, part(message, 0, 64), theirs(0, 64), 0);
	complete(mended);
	munmap(message.bytes, SIZE);
	complete(!mended);
	withdraw(message);
}

static void writer(void)
{
	post_write(FIRST, mine(0, 64), hear(), 0);
	complete(1);
	meet();
}

static void reader(void)
{
	post_read(FIRST, mine(0, 64), hear(), 0);
	complete(1);
	meet();
}

/* After github.com/ofi-cray/libfabric-cray/issues/1000. */
static void peer_writes_to_remapped_memory(void)
{
	char *bytes = lasting_memory();

	tell(look_up(bytes, SIZE));
	meet();
	munmap(bytes, SIZE);
	map(bytes, SIZE);
	invalidate_if_mended();
}

static void peer_reads_discarded_pages(void)
{
	tell(fill(look_up(lasting_memory(), SIZE), this_round));
	meet();
	madvise(lasting_memory(), SIZE, MADV_DONTNEED);
	invalidate_if_mended();
}

/* Each request has a new window, but the MR beneath it is from the cache. */
static void window_on_remapped_memory(void)
{
	struct buffer whole = look_up(lasting_memory(), SIZE), half = part(whole, SIZE / 2, 64);
	struct ibv_mw *window = ibv_alloc_mw(pd, IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = {
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = {whole.mr, (uintptr_t)half.bytes, 64, IBV_ACCESS_REMOTE_WRITE},
	};

	if (!window || ibv_bind_mw(qps[FIRST], window, &bind))
		fail("binding a window has failed");
	complete(1);
	half.key = window->rkey;
	tell(half);
	meet();
	ibv_dealloc_mw(window);
	map(half.bytes, SIZE / 2);
	invalidate_if_mended();
}

const struct program stale_mr_bugs[] = {
	PROGRAM(cache_misses_munmap, "stale_mr", NULL),
	PROGRAM(cache_misses_free, "stale_mr", NULL),
	PROGRAM(cache_misses_brk, "stale_mr", NULL),
	PROGRAM(cache_misses_madvise, "stale_mr", NULL),
	PROGRAM(cache_misses_mremap, "stale_mr", NULL),
	PROGRAM(read_into_memory_mapped_over, "stale_mr", NULL),
	PROGRAM(receive_into_discarded_pages, "stale_mr", sender),
	PROGRAM(unmapped_while_pending, "stale_mr", NULL),
	PROGRAM(peer_writes_to_remapped_memory, "stale_mr", writer),
	PROGRAM(peer_reads_discarded_pages, "stale_mr", reader),
	PROGRAM(window_on_remapped_memory, "stale_mr", writer),
	{},
};
