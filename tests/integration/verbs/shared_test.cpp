// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Shared receive queues, plain and XRC.
#include <algorithm>

#include <fcntl.h>

#include "fixture.hpp"

namespace
{

using Srq = verbs::Handle<ibv_srq, ibv_destroy_srq>;

class Shared : public Unconnected
{
protected:
	Shared()
	{
		ibv_srq_init_attr init{nullptr, {4, 1, 0}};

		srq.reset(
			verbs::checked(ibv_create_srq(b.device.pd.get(), &init), "ibv_create_srq"));
		receiver.emplace(b.device, b.cq, [&](auto &attr) { attr.srq = srq.get(); });
		verbs::connect(a.qp, *receiver);
	}

	int post(ibv_srq *queue, uint64_t id) const
	{
		ibv_sge sge = b.memory.sge(0, 4096);
		ibv_recv_wr wr{id, nullptr, &sge, 1};
		ibv_recv_wr *bad = nullptr;

		return ibv_post_srq_recv(queue, &wr, &bad);
	}

	// The receive that one more SEND lands in.
	[[nodiscard]] uint64_t next_receive() const
	{
		verbs::check(a.qp.post_send(IBV_WR_SEND, 0, a.memory.sge(0, 3000), {}, 0), "send");
		return b.completion().wr_id;
	}

	Srq srq;
	std::optional<verbs::Qp> receiver;
};

TEST_F(Shared, TheLimitEventComesOnce)
{
	ibv_srq_attr attr{0, 0, 3};

	for (uint64_t id = 0; id < 4; id++)
		ASSERT_EQ(post(srq.get(), id), 0);
	ASSERT_EQ(ibv_modify_srq(srq.get(), &attr, IBV_SRQ_LIMIT), 0);
	EXPECT_EQ(next_receive(), 0U);
	EXPECT_EQ(b.event(End::glance_ms), std::nullopt);
	EXPECT_EQ(next_receive(), 1U);
	EXPECT_EQ(b.event(), IBV_EVENT_SRQ_LIMIT_REACHED);
	EXPECT_EQ(next_receive(), 2U);
	EXPECT_EQ(b.event(End::glance_ms), std::nullopt);

	ASSERT_EQ(ibv_query_srq(srq.get(), &attr), 0);
	EXPECT_EQ(std::tuple(attr.max_wr, attr.srq_limit), std::tuple(4U, 0U));
}

TEST_F(Shared, ResizingKeepsTheRequests)
{
	ibv_srq_attr smaller{2, 0, 0};
	ibv_srq_attr larger{8, 0, 0};

	for (uint64_t id = 0; id < 4; id++)
		ASSERT_EQ(post(srq.get(), id), 0);
	EXPECT_EQ(post(srq.get(), 4), ENOMEM);
	EXPECT_EQ(next_receive(), 0U);
	EXPECT_EQ(ibv_modify_srq(srq.get(), &smaller, IBV_SRQ_MAX_WR), EINVAL);
	ASSERT_EQ(ibv_modify_srq(srq.get(), &larger, IBV_SRQ_MAX_WR), 0);

	for (uint64_t id = 4; id < 9; id++)
		ASSERT_EQ(post(srq.get(), id), 0);
	for (uint64_t id = 1; id < 9; id++)
		EXPECT_EQ(next_receive(), id);
}

TEST_F(Shared, AFailedQpReportsItsLastWqeOnceAndFlushesNoOther)
{
	ibv_wc wc{};

	ASSERT_EQ(post(srq.get(), 0), 0);
	EXPECT_EQ(receiver->post_recv(0, {}), EINVAL);
	receiver->to_state(IBV_QPS_ERR);
	receiver->to_state(IBV_QPS_ERR);
	EXPECT_EQ(b.event(), IBV_EVENT_QP_LAST_WQE_REACHED);
	EXPECT_EQ(b.event(End::glance_ms), std::nullopt);
	EXPECT_EQ(ibv_poll_cq(b.cq.cq.get(), 1, &wc), 0);
}

TEST_F(Shared, XrcReachesOnlyTheQueuesOfItsDomain)
{
	using Xrcd = verbs::Handle<ibv_xrcd, ibv_close_xrcd>;
	ibv_context *context = b.device.context.get();
	ibv_xrcd_init_attr open{IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1, O_CREAT};
	const std::array domains{Xrcd{ibv_open_xrcd(context, &open)},
				 Xrcd{ibv_open_xrcd(context, &open)}};
	std::array<Srq, 2> queues;
	std::array<uint32_t, 2> numbers{};

	for (size_t i = 0; i < 2; i++) {
		ibv_srq_init_attr_ex init{};

		init.attr = {4, 1, 0};
		init.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
				 IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
		init.srq_type = IBV_SRQT_XRC;
		init.pd = b.device.pd.get();
		init.xrcd = domains[i].get();
		init.cq = b.cq.cq.get();
		queues[i].reset(verbs::checked(ibv_create_srq_ex(context, &init), "create"));
		ASSERT_EQ(ibv_get_srq_num(queues[i].get(), &numbers[i]), 0);
		ASSERT_EQ(post(queues[i].get(), 7), 0);
	}

	const verbs::Qp initiator{a.device, a.cq,
				  [](auto &attr) { attr.qp_type = IBV_QPT_XRC_SEND; }};
	const verbs::Qp target{b.device, b.cq, [&](auto &attr) {
				       attr.qp_type = IBV_QPT_XRC_RECV;
				       attr.comp_mask = IBV_QP_INIT_ATTR_XRCD;
				       attr.xrcd = domains[0].get();
			       }};
	ibv_qp_open_attr share{IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
			       target.qp->qp_num, domains[0].get(), nullptr, IBV_QPT_XRC_RECV};
	const verbs::Handle<ibv_qp, ibv_destroy_qp> opened{ibv_open_qp(context, &share)};
	const auto run = [&](ibv_wr_opcode opcode, size_t offset, uint32_t number) {
		ibv_sge sge = a.memory.sge(offset, 3000);
		ibv_send_wr wr = verbs::make_request(opcode, sge, b.memory.target(0));
		ibv_send_wr *bad = nullptr;

		wr.qp_type.xrc.remote_srqn = number;
		verbs::check(ibv_post_send(initiator.qp.get(), &wr, &bad), "ibv_post_send");
		return a.completion().status;
	};

	ASSERT_TRUE(opened);
	verbs::connect(initiator, target);
	std::ranges::fill(a.memory.bytes.first(3000), 'x');
	EXPECT_EQ(run(IBV_WR_SEND, 0, numbers[0]), IBV_WC_SUCCESS);
	EXPECT_EQ(b.completion().qp_num, target.qp->qp_num);
	EXPECT_EQ(run(IBV_WR_RDMA_READ, 3000, numbers[0]), IBV_WC_SUCCESS);
	EXPECT_EQ(std::ranges::count(a.memory.bytes, 'x'), 6000);
	EXPECT_EQ(run(IBV_WR_SEND, 0, numbers[1]), IBV_WC_REM_INV_RD_REQ_ERR);
	EXPECT_EQ(b.event(), IBV_EVENT_QP_REQ_ERR);
}

} // namespace
