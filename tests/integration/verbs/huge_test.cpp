// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The largest messages and queues, and very many QPs, in a guest with 2 GiB of memory.
#include <algorithm>
#include <deque>
#include <fstream>
#include <random>

#include <sys/mman.h>
#include <unistd.h>

#include "fixture.hpp"

namespace
{

constexpr size_t message_size = size_t{1} << 31;
constexpr size_t piece_size = size_t{1} << 22;
constexpr int patience_ms = 800'000;

// 2 GiB whose middle is one piece of memory over and over. The two ends are their own.
std::span<uint8_t> map_folded(unsigned seed)
{
	const int fd = memfd_create("folded", 0);
	auto *base =
		static_cast<uint8_t *>(mmap(nullptr, message_size, PROT_READ | PROT_WRITE,
					    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
	const std::span whole{base, message_size};

	verbs::check(base == MAP_FAILED || ftruncate(fd, piece_size) ? errno : 0, "map_folded");
	for (size_t at = piece_size; at < message_size - piece_size; at += piece_size)
		if (mmap(base + at, piece_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd,
			 0) == MAP_FAILED)
			verbs::check(errno, "mmap");
	close(fd);

	std::minstd_rand random{seed};

	std::ranges::generate(whole.first(2 * piece_size), std::ref(random));
	std::ranges::generate(whole.last(piece_size), std::ref(random));
	return whole;
}

class Huge : public Connected
{
protected:
	void transfer(ibv_wr_opcode opcode)
	{
		ASSERT_EQ(a.qp.post_send(opcode, 0, local.sge(0, message_size), remote.target(0)),
			  0);
		ASSERT_EQ(a.completion(patience_ms).status, IBV_WC_SUCCESS);
		EXPECT_TRUE(std::ranges::equal(local.bytes.first(2 * piece_size),
					       remote.bytes.first(2 * piece_size)));
		EXPECT_TRUE(std::ranges::equal(local.bytes.last(piece_size),
					       remote.bytes.last(piece_size)));
	}

	verbs::Memory local{a.device, map_folded(1)};
	verbs::Memory remote{b.device, map_folded(2)};
};

using HugeQueues = Connected;

TEST_F(HugeQueues, AllEntriesOfTheDeepestQueuesAreUsable)
{
	constexpr uint32_t depth = 32768;
	const verbs::Cq cq{a.device, 1 << 22};
	const verbs::Qp qp{a.device, cq, depth};
	std::vector<ibv_wc> wcs(2 * size_t{depth});
	int flushed = 0;

	qp.to_rtr(b.qp);
	qp.to_rts();
	qp.to_state(IBV_QPS_SQD);
	for (uint32_t id = 0; id < depth; id++)
		ASSERT_EQ(qp.post_recv(id, {}) | qp.post_send(IBV_WR_SEND, id, {}), 0);
	EXPECT_EQ(qp.post_recv(0, {}), ENOMEM);
	qp.to_state(IBV_QPS_ERR);
	for (int waited = 0; flushed < 2 * int{depth} && waited < End::patience_ms; waited++) {
		flushed += ibv_poll_cq(cq.cq.get(), 2 * depth, wcs.data());
		poll(nullptr, 0, 1);
	}
	EXPECT_EQ(flushed, 2 * depth);
}

TEST_F(HugeQueues, MoreThan65536Qps)
{
	std::deque<verbs::Qp> qps;

	ASSERT_TRUE(std::ofstream{"/proc/sys/vm/max_map_count"} << 100'000 << std::flush);
	while (qps.size() < 65536)
		qps.emplace_back(a.device, a.cq, 1);
	verbs::connect(qps.front(), qps.back());
	ASSERT_EQ(qps.back().post_send(IBV_WR_RDMA_WRITE, 0, {}), 0);
	EXPECT_EQ(a.completion().status, IBV_WC_SUCCESS);
}

TEST_F(Huge, Write)
{
	transfer(IBV_WR_RDMA_WRITE);
}

TEST_F(Huge, Read)
{
	transfer(IBV_WR_RDMA_READ);
}

TEST_F(Huge, Send)
{
	ASSERT_EQ(b.qp.post_recv(0, remote.sge(0, message_size)), 0);
	transfer(IBV_WR_SEND);
	EXPECT_EQ(b.completion().byte_len, message_size);
}

} // namespace
