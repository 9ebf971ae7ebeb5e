// SPDX-License-Identifier: GPL-2.0-only OR MIT
// On-demand paging.
#include <algorithm>
#include <atomic>
#include <ctime>
#include <fstream>
#include <thread>

#include <sys/mman.h>
#include <unistd.h>

#include "fixture.hpp"

namespace
{

const size_t page = getpagesize();
const size_t size = 12 * page;
constexpr int paged = verbs::all_access | IBV_ACCESS_ON_DEMAND;

void map_afresh(std::span<uint8_t> pages)
{
	if (mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		verbs::check(errno, "mmap");
}

void wait_for_next_jiffy()
{
	timespec start{};
	timespec now{};

	clock_gettime(CLOCK_MONOTONIC_COARSE, &start);
	do
		clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	while (now.tv_nsec == start.tv_nsec);
}

class Paging : public Connected
{
protected:
	[[nodiscard]] ibv_wc_status run(ibv_wr_opcode opcode, size_t length = size) const
	{
		if (opcode == IBV_WR_SEND)
			verbs::check(b.qp.post_recv(0, remote.sge(0, size)), "ibv_post_recv");
		verbs::check(a.qp.post_send(opcode, 0, local.sge(0, length), remote.target(0)),
			     "post");

		const ibv_wc_status status = a.completion().status;

		return opcode == IBV_WR_SEND && !status ? b.completion().status : status;
	}

	[[nodiscard]] uint64_t faults_of_b() const
	{
		std::ifstream file{std::string{b.device.context->device->ibdev_path} +
				   "/ports/1/hw_counters/page_faults"};
		uint64_t count = 0;

		// Even with a lifespan of 0, ib_core repeats its last answer until then.
		wait_for_next_jiffy();
		EXPECT_TRUE(file >> count);
		return count;
	}

	verbs::Memory local{a.device, size, paged};
	verbs::Memory remote{b.device, size, paged};
};

TEST_F(Paging, EachOperationFollowsThePagesThatAreThereNow)
{
	uint8_t value = 1;

	for (const auto opcode :
	     {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_SEND, IBV_WR_RDMA_READ}) {
		map_afresh(local.bytes);
		map_afresh(remote.bytes);
		std::ranges::fill((opcode == IBV_WR_RDMA_READ ? remote : local).bytes, ++value);
		ASSERT_EQ(run(opcode), IBV_WC_SUCCESS);
		EXPECT_EQ(std::ranges::count(local.bytes, value), size);
		EXPECT_EQ(std::ranges::count(remote.bytes, value), size);
	}
	map_afresh(remote.bytes);
	ASSERT_EQ(run(IBV_WR_ATOMIC_FETCH_AND_ADD, 8), IBV_WC_SUCCESS);
	EXPECT_EQ(std::tuple(local.bytes[0], remote.bytes[0]), std::tuple(0, 1));
}

TEST_F(Paging, AnUnmappedPageIsAnAccessError)
{
	ASSERT_EQ(run(IBV_WR_RDMA_READ), IBV_WC_SUCCESS);
	ASSERT_EQ(munmap(&remote.bytes[5 * page], page), 0);
	EXPECT_EQ(run(IBV_WR_RDMA_READ), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Paging, AReadOnlyPageIsNotWritten)
{
	ASSERT_EQ(run(IBV_WR_RDMA_WRITE), IBV_WC_SUCCESS);
	ASSERT_EQ(mprotect(remote.bytes.data(), page, PROT_READ), 0);
	local.bytes[0] = 1;
	EXPECT_EQ(run(IBV_WR_RDMA_WRITE), IBV_WC_REM_ACCESS_ERR);
	EXPECT_EQ(remote.bytes[0], 0);
}

TEST_F(Paging, PrefetchingSparesTheFaults)
{
	ibv_sge sge = remote.sge(0, size);
	const uint64_t before = faults_of_b();
	const auto advise = [&] {
		return ibv_advise_mr(b.device.pd.get(), IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
				     IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1);
	};

	ASSERT_EQ(advise(), 0);
	ASSERT_EQ(run(IBV_WR_RDMA_WRITE), IBV_WC_SUCCESS);
	EXPECT_EQ(faults_of_b(), before);
	sge.length++;
	EXPECT_EQ(advise(), EFAULT);
}

using CostlyPaging = Paging;

// A write fault replaces each of these pages, and each replacement invalidates the MR's copy.
TEST_F(CostlyPaging, OneFaultServesManyPagesThatAreCopiedOnWrite)
{
	constexpr size_t large = 16 << 20;
	const verbs::Memory source{a.device, large};
	const auto faults_for = [&](const verbs::Pages &pages) {
		const verbs::Memory sink{b.device, pages.bytes, paged};
		const uint64_t before = faults_of_b();

		EXPECT_EQ(
			a.qp.post_send(IBV_WR_RDMA_WRITE, 0, source.sge(0, large), sink.target(0)),
			0);
		EXPECT_EQ(a.completion().status, IBV_WC_SUCCESS);
		EXPECT_EQ(pages.bytes.back(), 'w');
		return faults_of_b() - before;
	};
	const verbs::Pages shared{large};
	const verbs::Pages only_read{large};

	source.bytes.back() = 'w';
	madvise(shared.bytes.data(), large, MADV_NOHUGEPAGE);
	madvise(only_read.bytes.data(), large, MADV_NOHUGEPAGE);
	ASSERT_EQ(madvise(shared.bytes.data(), large, MADV_POPULATE_WRITE), 0);
	ASSERT_EQ(madvise(only_read.bytes.data(), large, MADV_POPULATE_READ), 0);

	const SleepingChild child;

	EXPECT_LE(faults_for(shared), 2 * (large >> 20));
	EXPECT_LE(faults_for(only_read), 2 * (large >> 20));
}

TEST_F(Paging, OneFaultServesAllTheSgesOfAPacket)
{
	const verbs::Qp sender{a.device, a.cq, 4};
	const verbs::Qp receiver{b.device, b.cq, 4, 8};
	const uint64_t before = faults_of_b();
	std::array<ibv_sge, 8> sges{};
	ibv_recv_wr receive{0, nullptr, sges.data(), sges.size()};
	ibv_recv_wr *bad = nullptr;

	for (size_t i = 0; i < sges.size(); i++)
		sges.at(i) = remote.sge(i * page, 64);
	std::ranges::fill(a.memory.bytes, 's');
	verbs::connect(sender, receiver, {.timeout = 20, .rnr_retry = 6});
	ASSERT_EQ(ibv_post_recv(receiver.qp.get(), &receive, &bad), 0);
	ASSERT_EQ(sender.post_send(IBV_WR_SEND, 0, a.memory.sge(0, 512)), 0);
	ASSERT_EQ(a.completion().status, IBV_WC_SUCCESS);
	EXPECT_EQ(std::ranges::count(remote.bytes, 's'), 512);
	EXPECT_EQ(faults_of_b(), before + 1);
}

// The middle pages come and go. A transfer may fail, or find them zero, but nothing else.
TEST_F(Paging, AnotherThreadUnmapsRemapsAndDiscards)
{
	const auto unstable = remote.bytes.subspan(4 * page, 4 * page);
	std::atomic<int> changes = 0;
	std::jthread vandal{[&](const std::stop_token &stop) {
		for (; !stop.stop_requested(); poll(nullptr, 0, 3)) {
			const int change = changes++;

			if (change % 16 == 15)
				mprotect(unstable.data(), unstable.size(), PROT_NONE);
			if (change % 16 == 7)
				munmap(unstable.data(), unstable.size());
			if (change % 2)
				map_afresh(unstable);
			else
				madvise(unstable.data(), unstable.size(), MADV_DONTNEED);
		}
	}};
	uint8_t value = 0;

	for (int successes = 0; successes < 30 || changes < 100;) {
		value = value % 200 + 1;
		std::ranges::fill(local.bytes, value);
		ibv_wc_status status = run(IBV_WR_RDMA_WRITE);

		std::ranges::fill(local.bytes, 0xff);
		status = status ? status : run(IBV_WR_RDMA_READ);
		if (status) {
			ASSERT_EQ(status, IBV_WC_REM_ACCESS_ERR);
			for (const End *end : {&a, &b}) {
				end->qp.to_state(IBV_QPS_RESET);
				end->qp.to_init();
			}
			verbs::connect(a.qp, b.qp, {.timeout = 20});
			continue;
		}
		successes++;
		ASSERT_EQ(std::ranges::count(local.bytes.first(4 * page), value), 4 * page);
		ASSERT_EQ(std::ranges::count(local.bytes.last(4 * page), value), 4 * page);
		ASSERT_EQ(std::ranges::count(local.bytes, value) +
				  std::ranges::count(local.bytes, 0),
			  size);
	}

	vandal = {};
	std::ranges::fill(local.bytes, 0xee);
	ASSERT_EQ(run(IBV_WR_RDMA_WRITE), IBV_WC_SUCCESS);
	EXPECT_EQ(std::ranges::count(remote.bytes, 0xee), size) << "it wrote to a stale page";
}

} // namespace
