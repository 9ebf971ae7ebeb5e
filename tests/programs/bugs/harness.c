// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <poll.h>
#include <time.h>
#include <unistd.h>

#include "connect.h"

static struct buffer slot_of(const struct end *end, int slot, uint32_t length)
{
	return (struct buffer){end->slots + slot * SLOT, length,
			       slot < RELAXED ? end->key : end->relaxed_key, NULL};
}

struct buffer mine(int slot, uint32_t length)
{
	return slot_of(&self, slot, length);
}

struct buffer theirs(int slot, uint32_t length)
{
	return slot_of(&peer, slot, length);
}

struct buffer part(struct buffer buffer, uint32_t offset, uint32_t length)
{
	return (struct buffer){buffer.bytes + offset, length, buffer.key, NULL};
}

struct buffer last_word(struct buffer buffer)
{
	return part(buffer, buffer.length - 8, 8);
}

struct buffer enrol(void *bytes, uint32_t length)
{
	struct ibv_mr *mr = ibv_reg_mr(pd, bytes, length, ALL_ACCESS | IBV_ACCESS_MW_BIND);

	if (!mr)
		fail("ibv_reg_mr() has failed");
	return (struct buffer){bytes, length, mr->rkey, mr};
}

void withdraw(struct buffer buffer)
{
	if (ibv_dereg_mr(buffer.mr))
		fail("ibv_dereg_mr() has failed");
}

void post(enum queue queue, enum ibv_wr_opcode opcode, struct buffer local, struct buffer remote,
	  unsigned int flags)
{
	struct ibv_sge sge = {(uintptr_t)local.bytes, local.length, local.key};
	struct ibv_send_wr *bad,
		wr = {
			.wr_id = this_round,
			.sg_list = &sge,
			.num_sge = 1,
			.opcode = opcode,
			.send_flags = flags & UNSIGNALLED ? flags & ~UNSIGNALLED :
							    flags | IBV_SEND_SIGNALED,
			.wr.rdma = {(uintptr_t)remote.bytes, remote.key},
		};

	if (queue == DATAGRAMS)
		wr.wr.ud = (typeof(wr.wr.ud)){ah, peer.qpns[queue], QKEY};
	else if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		wr.wr.atomic = (typeof(wr.wr.atomic)){(uintptr_t)remote.bytes, 1, 0, remote.key};
	if (ibv_post_send(qps[queue], &wr, &bad))
		fail("ibv_post_send() has failed");
}

void post_send(enum queue queue, struct buffer data, unsigned int flags)
{
	post(queue, IBV_WR_SEND, data, (struct buffer){}, flags);
}

void post_write(enum queue queue, struct buffer from, struct buffer to, unsigned int flags)
{
	post(queue, IBV_WR_RDMA_WRITE, from, to, flags);
}

void post_read(enum queue queue, struct buffer to, struct buffer from, unsigned int flags)
{
	post(queue, IBV_WR_RDMA_READ, to, from, flags);
}

void post_add(enum queue queue, struct buffer result, struct buffer word, unsigned int flags)
{
	post(queue, IBV_WR_ATOMIC_FETCH_AND_ADD, result, word, flags);
}

void post_receive(enum queue queue, struct buffer buffer)
{
	struct ibv_sge sge = {(uintptr_t)buffer.bytes, buffer.length, buffer.key};
	struct ibv_recv_wr *bad, wr = {.wr_id = this_round, .sg_list = &sge, .num_sge = 1};

	if (queue == SHARED ? ibv_post_srq_recv(qps[queue]->srq, &wr, &bad) :
			      ibv_post_recv(qps[queue], &wr, &bad))
		fail("posting a receive has failed");
}

void nap(void)
{
	usleep(100);
}

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

bool has_completed(void)
{
	struct ibv_wc wc;
	int count = ibv_poll_cq(cq, 1, &wc);

	if (count < 0)
		fail("ibv_poll_cq() has failed");
	if (count && wc.status)
		fail(ibv_wc_status_str(wc.status));
	return count;
}

bool completes_within(int ms)
{
	int64_t deadline = now_ms() + ms;

	while (!has_completed()) {
		if (now_ms() > deadline)
			return false;
		nap();
	}
	return true;
}

void complete(int count)
{
	struct pollfd socket = {STDIN_FILENO, POLLRDHUP, 0};

	while (count--)
		while (!completes_within(100))
			if (poll(&socket, 1, 0))
				fail("the peer has gone");
}

struct buffer fill(struct buffer buffer, int value)
{
	memset(buffer.bytes, value, buffer.length);
	return buffer;
}

bool holds(struct buffer buffer, int value)
{
	uint32_t i;

	for (i = 0; i < buffer.length; i++)
		if (buffer.bytes[i] != (char)value)
			return false;
	return true;
}

void expect(struct buffer buffer, int value)
{
	if (!holds(buffer, value))
		fail("the data is wrong");
}

static bool ends_with(struct buffer buffer, int value)
{
	return __atomic_load_n(buffer.bytes + buffer.length - 1, __ATOMIC_ACQUIRE) == (char)value;
}

void spin_until(struct buffer buffer, int value)
{
	while (!ends_with(buffer, value))
		;
}

bool arrives_within(struct buffer buffer, int value, int ms)
{
	int64_t deadline = now_ms() + ms;

	while (!ends_with(buffer, value)) {
		if (now_ms() > deadline)
			return false;
		nap();
	}
	return true;
}

void meet(void)
{
	char byte = 0;

	put_on_socket(&byte, 1);
	get_from_socket(&byte, 1);
}

void tell(struct buffer buffer)
{
	put_on_socket(&buffer, sizeof(buffer));
}

struct buffer hear(void)
{
	struct buffer buffer;

	get_from_socket(&buffer, sizeof(buffer));
	return buffer;
}

bool has_news(void)
{
	struct pollfd socket = {STDIN_FILENO, POLLIN, 0};

	return poll(&socket, 1, 0);
}
