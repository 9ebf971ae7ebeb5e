// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <deque>
#include <random>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "fake_ring.hpp"
#include "rove/completion_queue.hpp"
#include "rove/wqe.hpp"

namespace
{

using rove::WorkQueue;

class Queues : public testing::Test
{
protected:
	Queues()
	{
		queues.recv.attach(&recv_ring, recv_ring.layout);
		cq.attach(&cq_ring, cq_ring.layout, cq_ring.layout.depth);
	}

	WorkQueue::Posted post(ibv_recv_wr *&list)
	{
		return queues.recv.post<rove_recv_wqe>(list, rove::encode_recv);
	}

	WorkQueue::Posted post_one()
	{
		ibv_recv_wr request{};
		ibv_recv_wr *list = &request;

		return post(list);
	}

	void complete(const rove::WorkQueues &owner, uint64_t id, uint32_t wqe_index = 0)
	{
		rove_cqe cqe{};

		cqe.wr_id = id;
		cqe.qp_cookie = owner.cookie();
		cqe.wqe_index = wqe_index;
		cqe.opcode = IBV_WC_RECV;
		cq_ring.push(cqe);
	}

	std::vector<uint64_t> poll_ids(int max = 8)
	{
		std::vector<ibv_wc> wcs(max);
		std::vector<uint64_t> ids;

		wcs.resize(cq.poll(max, wcs.data()));
		ids.reserve(wcs.size());
		for (const ibv_wc &wc : wcs)
			ids.push_back(wc.wr_id);
		return ids;
	}

	FakeRing<rove_recv_wqe, 4> recv_ring;
	FakeRing<rove_cqe, 8> cq_ring;
	rove::WorkQueues queues;
	rove::WorkQueues others;
	rove::CompletionQueue cq;
};

using Ids = std::vector<uint64_t>;

TEST_F(Queues, RequestsBeforeABadOneArePosted)
{
	ibv_recv_wr third{3, nullptr, nullptr, 0};
	ibv_recv_wr second{2, &third, nullptr, -1};
	ibv_recv_wr first{1, &second, nullptr, 0};
	ibv_recv_wr *list = &first;

	recv_ring.control.flags = ROVE_RING_DOORBELL;
	const auto posted = post(list);

	EXPECT_EQ(posted.error, EINVAL);
	EXPECT_TRUE(posted.ring_doorbell);
	EXPECT_EQ(list, &second);
	EXPECT_EQ(recv_ring.control.tail, 1U);
	EXPECT_EQ(recv_ring.slots[0].wr_id, 1U);
}

TEST_F(Queues, TheDoorbellIsSkippedWhileTheKernelWatches)
{
	EXPECT_FALSE(post_one().ring_doorbell);
	recv_ring.control.flags = ROVE_RING_DOORBELL;
	EXPECT_TRUE(post_one().ring_doorbell);
}

TEST_F(Queues, PollingFreesTheSlotsUpToTheCompletion)
{
	for (int i = 0; i < 4; i++)
		ASSERT_EQ(post_one().error, 0);
	complete(queues, 0, 1);
	EXPECT_EQ(post_one().error, ENOMEM);

	poll_ids();
	EXPECT_EQ(post_one().error, 0);
	EXPECT_EQ(post_one().error, 0);
	EXPECT_EQ(post_one().error, ENOMEM);

	queues.recv.reset();
	EXPECT_EQ(post_one().error, 0);
}

TEST_F(Queues, ThreadsNeverShareASlot)
{
	std::atomic<int> accepted = 0;
	const auto work = [&] {
		for (int i = 0; i < 100'000; i++) {
			if (post_one().error)
				queues.recv.reset();
			else
				accepted++;
		}
	};

	{
		const std::jthread one{work};
		const std::jthread two{work};
	}
	EXPECT_EQ(recv_ring.control.tail, static_cast<uint32_t>(accepted));
}

TEST_F(Queues, PollTakesNoMoreThanAskedAcrossTheWrap)
{
	cq_ring.control.head = cq_ring.control.tail = UINT32_MAX - 1;
	for (uint64_t id = 1; id <= 3; id++)
		complete(others, id);
	EXPECT_EQ(poll_ids(2), (Ids{1, 2}));
	EXPECT_EQ(poll_ids(), Ids{3});
	EXPECT_EQ(poll_ids(), Ids{});
}

TEST_F(Queues, PurgeKeepsTheOthersInOrder)
{
	cq_ring.control.head = cq_ring.control.tail = UINT32_MAX - 2;
	cq.attach(&cq_ring, cq_ring.layout, cq_ring.layout.depth);
	for (uint64_t id = 1; id <= 7; id++)
		complete(id % 3 == 1 ? queues : others, id);
	cq.purge(queues.recv);
	EXPECT_EQ(poll_ids(), (Ids{2, 3, 5, 6}));
}

// The CQ is large enough for discarded completions to keep their slots for a while.
TEST(LargeQueues, PurgingLosesOnlyThatQueuesCompletionsAndLittleRoom)
{
	constexpr uint32_t depth = 2048;
	const auto ring = std::make_unique<FakeRing<rove_cqe, depth>>();
	std::vector<rove::WorkQueues> qps(300);
	std::deque<rove_cqe> expected;
	std::mt19937 random{1}; // NOLINT(cert-msc32-c,cert-msc51-cpp)
	rove::CompletionQueue cq;
	uint32_t most_wasted = 0;
	uint64_t id = 0;

	ring->control.head = ring->control.tail = UINT32_MAX - 5000;
	cq.attach(ring.get(), ring->layout, depth);
	for (int round = 0; round < 5000; round++) {
		const auto used = [&] { return ring->control.tail - ring->control.head; };
		rove::WorkQueues &victim = qps[random() % qps.size()];
		ibv_wc wc{};

		for (auto count = random() % 20; count && used() < depth; count--) {
			rove_cqe &cqe = expected.emplace_back();

			cqe.wr_id = id++;
			cqe.qp_cookie = qps[random() % qps.size()].cookie();
			ring->push(cqe);
		}
		for (auto count = random() % (round / 500 % 2 ? 16 : 4); count; count--) {
			ASSERT_EQ(cq.poll(1, &wc), !expected.empty());
			if (expected.empty())
				break;
			ASSERT_EQ(wc.wr_id, expected.front().wr_id);
			expected.pop_front();
		}

		cq.purge(victim.send);
		std::erase_if(expected, [&](const rove_cqe &cqe) {
			return cqe.qp_cookie == victim.cookie();
		});

		const uint32_t wasted = used() - expected.size();

		ASSERT_LE(wasted, std::min(used() / 16, depth - used()));
		most_wasted = std::max(most_wasted, wasted);
	}
	EXPECT_GT(most_wasted, 0U);
}

TEST_F(Queues, ADeadQueueGivesWhatItHasAndThenErrors)
{
	ibv_wc wc{};

	complete(others, 1);
	cq_ring.control.flags = ROVE_RING_OVERRUN;
	EXPECT_EQ(poll_ids(), Ids{1});
	EXPECT_EQ(cq.poll(1, &wc), -EOVERFLOW);

	cq_ring.control.flags = recv_ring.control.flags = ROVE_RING_DEAD;
	EXPECT_EQ(cq.poll(1, &wc), -EIO);
	EXPECT_EQ(cq.arm(false).error, EIO);
	EXPECT_EQ(post_one().error, EIO);
}

TEST_F(Queues, ArmingForSolicitedDoesNotNarrowAnEarlierArm)
{
	cq.arm(false);
	cq.arm(true);
	EXPECT_TRUE(cq_ring.control.arm & ROVE_ARM_NEXT);
}

} // namespace
