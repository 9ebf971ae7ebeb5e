// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "fixture.hpp"

namespace
{

using Events = Connected;
using SetUpEvents = Unconnected;

bool has_cq_event(const End &end, int timeout_ms)
{
	if (!is_readable(end.cq.channel->fd, timeout_ms))
		return false;
	end.cq.take_event();
	return true;
}

TEST_F(Events, AnArmedCqFiresOnce)
{
	ASSERT_EQ(write(), 0);
	ASSERT_EQ(a.completion().status, IBV_WC_SUCCESS);
	ASSERT_EQ(ibv_req_notify_cq(a.cq.cq.get(), 0), 0);
	EXPECT_FALSE(has_cq_event(a, End::glance_ms));

	ASSERT_EQ(write(), 0);
	ASSERT_EQ(write(), 0);
	EXPECT_TRUE(has_cq_event(a, End::patience_ms));
	EXPECT_FALSE(has_cq_event(a, End::glance_ms));
}

TEST_F(Events, SolicitedOnlyWaitsForASolicitedMessageOrAnError)
{
	for (int i = 0; i < 3; i++)
		ASSERT_EQ(receive(), 0);
	ASSERT_EQ(ibv_req_notify_cq(b.cq.cq.get(), 1), 0);
	ASSERT_EQ(send(), 0);
	ASSERT_EQ(b.completion().status, IBV_WC_SUCCESS);
	EXPECT_FALSE(has_cq_event(b, End::glance_ms));

	ASSERT_EQ(send(IBV_SEND_SOLICITED), 0);
	EXPECT_TRUE(has_cq_event(b, End::patience_ms));

	ASSERT_EQ(ibv_req_notify_cq(b.cq.cq.get(), 1), 0);
	b.qp.to_state(IBV_QPS_ERR);
	EXPECT_TRUE(has_cq_event(b, End::patience_ms));
}

TEST_F(SetUpEvents, TheFirstPacketInRtrEstablishes)
{
	a.qp.to_rtr(b.qp);
	a.qp.to_rts();
	b.qp.to_rtr(a.qp);
	for (int i = 0; i < 2; i++)
		ASSERT_EQ(a.qp.post_send(IBV_WR_RDMA_WRITE, 0, {}, {}), 0);
	EXPECT_EQ(b.event(), IBV_EVENT_COMM_EST);
	EXPECT_EQ(b.event(End::glance_ms), std::nullopt);
}

TEST_F(Events, TheSendQueueReportsWhenItHasDrained)
{
	ASSERT_EQ(send(), 0);
	a.qp.to_state(IBV_QPS_SQD);
	EXPECT_EQ(a.event(End::glance_ms), std::nullopt);

	ASSERT_EQ(receive(), 0);
	EXPECT_EQ(a.event(), IBV_EVENT_SQ_DRAINED);
	EXPECT_EQ(a.completion().status, IBV_WC_SUCCESS);
}

TEST_F(Events, TheResponderHearsOfAnAccessError)
{
	ASSERT_EQ(a.qp.post_send(IBV_WR_RDMA_READ, 0, a.memory.sge(0, 8), b.memory.target(65535)),
		  0);
	EXPECT_EQ(b.event(), IBV_EVENT_QP_ACCESS_ERR);
	EXPECT_EQ(a.completion().status, IBV_WC_REM_ACCESS_ERR);
	EXPECT_EQ(a.event(End::glance_ms), std::nullopt);
}

TEST_F(Events, TheResponderHearsOfAnInvalidRequest)
{
	ASSERT_EQ(a.qp.post_send(IBV_WR_ATOMIC_FETCH_AND_ADD, 0, a.memory.sge(0, 8),
				 b.memory.target(1)),
		  0);
	EXPECT_EQ(b.event(), IBV_EVENT_QP_REQ_ERR);
}

TEST_F(SetUpEvents, AnOverrunFailsTheCqAndItsQp)
{
	const End small{"DEVICE_A", 2};
	ibv_wc wc{};

	verbs::connect(small.qp, b.qp);
	for (uint64_t id = 0; id < 3; id++)
		ASSERT_EQ(small.qp.post_send(IBV_WR_RDMA_WRITE, id, {}, {}), 0);
	EXPECT_EQ(small.event(), IBV_EVENT_CQ_ERR);
	EXPECT_EQ(small.event(), IBV_EVENT_QP_FATAL);
	EXPECT_EQ(small.completion().wr_id, 0U);
	EXPECT_EQ(small.completion().wr_id, 1U);
	EXPECT_LT(ibv_poll_cq(small.cq.cq.get(), 1, &wc), 0);
}

std::vector<ibv_event_type> port_events(const End &end)
{
	std::vector<ibv_event_type> events;

	while (const auto event = end.event(events.empty() ? End::patience_ms : 1200))
		if (event != IBV_EVENT_GID_CHANGE)
			events.push_back(*event);
	return events;
}

TEST_F(Events, LosingTheCarrierIsReportedOnce)
{
	ASSERT_EQ(std::system("ip -n b link set b0 down"), 0);
	EXPECT_EQ(port_events(a), std::vector{IBV_EVENT_PORT_ERR});
	ASSERT_EQ(std::system("ip -n b link set b0 up"), 0);
	EXPECT_EQ(port_events(a), std::vector{IBV_EVENT_PORT_ACTIVE});
}

TEST_F(Events, DeletingTheLinkIsFatalAndEveryVerbThenFails)
{
	ibv_wc wc{};

	ASSERT_EQ(std::system("rdma link delete rove_a"), 0);
	EXPECT_EQ(a.event(), IBV_EVENT_DEVICE_FATAL);
	EXPECT_EQ(write(), EIO);
	EXPECT_EQ(a.qp.post_recv(0, {}), EIO);
	EXPECT_EQ(ibv_poll_cq(a.cq.cq.get(), 1, &wc), -EIO);
	EXPECT_EQ(ibv_alloc_pd(a.device.context.get()), nullptr);
	EXPECT_EQ(std::system("ip netns exec a rdma link add rove_a type rove netdev a0"), 0);
}

} // namespace
