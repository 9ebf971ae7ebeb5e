// SPDX-License-Identifier: GPL-2.0-only OR MIT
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
		cq.attach(&cq_ring, cq_ring.layout);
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
	for (uint64_t id = 1; id <= 7; id++)
		complete(id % 3 == 1 ? queues : others, id);
	cq.purge(queues);
	EXPECT_EQ(poll_ids(), (Ids{2, 3, 5, 6}));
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
	EXPECT_EQ(cq.arm(false), EIO);
	EXPECT_EQ(post_one().error, EIO);
}

TEST_F(Queues, ArmingForSolicitedDoesNotNarrowAnEarlierArm)
{
	cq.arm(false);
	cq.arm(true);
	EXPECT_TRUE(cq_ring.control.arm & ROVE_ARM_NEXT);
}

} // namespace
