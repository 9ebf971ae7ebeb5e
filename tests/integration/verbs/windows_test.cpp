// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Memory windows, and the other ways in which a key's meaning can change.
#include "fixture.hpp"

namespace
{

using Window = verbs::Handle<ibv_mw, ibv_dealloc_mw>;

class Windows : public Connected
{
protected:
	[[nodiscard]] ibv_mw_bind_info range(unsigned access = IBV_ACCESS_REMOTE_WRITE) const
	{
		return {lent.mr.get(), lent.target(5000).addr, 100, access};
	}

	[[nodiscard]] ibv_wc_status post_on_b(ibv_send_wr wr) const
	{
		ibv_send_wr *bad = nullptr;

		wr.send_flags = IBV_SEND_SIGNALED;
		verbs::check(ibv_post_send(b.qp.qp.get(), &wr, &bad), "ibv_post_send");
		return b.completion().status;
	}

	[[nodiscard]] ibv_wc_status bind_second(const ibv_mw_bind_info &info) const
	{
		ibv_send_wr wr{};

		wr.opcode = IBV_WR_BIND_MW;
		wr.bind_mw = {second.get(), key, info};
		return post_on_b(wr);
	}

	void bind_first(const ibv_mw_bind_info &info) const
	{
		ibv_mw_bind bind{0, IBV_SEND_SIGNALED, info};

		ASSERT_EQ(ibv_bind_mw(b.qp.qp.get(), first.get(), &bind), 0);
		EXPECT_EQ(b.completion().opcode, IBV_WC_BIND_MW);
	}

	// A refusal ends the connection, so each attempt has one of its own unless it is given one.
	[[nodiscard]] bool can(ibv_wr_opcode opcode, uint64_t address, uint32_t rkey,
			       const verbs::Qp *from = nullptr) const
	{
		const verbs::Qp requester{a.device, a.cq, 4};
		const verbs::Qp responder{b.device, b.cq, 4};

		verbs::connect(requester, responder);
		a.memory.bytes[0] = 'w';
		verbs::check((from ? *from : requester)
				     .post_send(opcode, 0, a.memory.sge(0, 8), {address, 0, rkey}),
			     "ibv_post_send");
		return a.completion().status == IBV_WC_SUCCESS;
	}

	verbs::Memory lent{b.device, 8192, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND};
	Window first{ibv_alloc_mw(b.device.pd.get(), IBV_MW_TYPE_1)};
	Window second{ibv_alloc_mw(b.device.pd.get(), IBV_MW_TYPE_2)};
	uint32_t key = ibv_inc_rkey(second->rkey);
	uint64_t start = range().addr;
};

TEST_F(Windows, AWindowLendsJustItsRangeAndItsRights)
{
	EXPECT_FALSE(can(IBV_WR_RDMA_WRITE, start, first->rkey));
	bind_first(range());
	EXPECT_TRUE(can(IBV_WR_RDMA_WRITE, start + 92, first->rkey));
	EXPECT_EQ(lent.bytes[5092], 'w');
	EXPECT_FALSE(can(IBV_WR_RDMA_WRITE, start + 93, first->rkey));
	EXPECT_FALSE(can(IBV_WR_RDMA_WRITE, start - 1, first->rkey));
	EXPECT_FALSE(can(IBV_WR_RDMA_READ, start, first->rkey));
	ASSERT_EQ(b.qp.post_send(IBV_WR_SEND, 0, {start, 8, first->rkey}), 0);
	EXPECT_EQ(b.completion().status, IBV_WC_LOC_PROT_ERR);
}

TEST_F(Windows, RebindingWithdrawsTheOldKeyAndUnbindingFreesTheMr)
{
	bind_first(range());
	const uint32_t old = first->rkey;

	bind_first(range());
	EXPECT_FALSE(can(IBV_WR_RDMA_WRITE, start, old));
	EXPECT_EQ(ibv_dereg_mr(lent.mr.get()), EBUSY);
	bind_first({});
	EXPECT_FALSE(can(IBV_WR_RDMA_WRITE, start, first->rkey));
	EXPECT_EQ(ibv_dereg_mr(lent.mr.release()), 0);
}

TEST_F(Windows, TypeTwoServesOneQpUntilThePeerInvalidatesIt)
{
	ibv_sge sge = a.memory.sge(0, 8);
	ibv_send_wr wr = verbs::make_request(IBV_WR_SEND_WITH_INV, sge, {});
	ibv_send_wr *bad = nullptr;

	ASSERT_EQ(bind_second(range(IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_ZERO_BASED)),
		  IBV_WC_SUCCESS);
	EXPECT_FALSE(can(IBV_WR_RDMA_WRITE, 0, key));
	EXPECT_TRUE(can(IBV_WR_RDMA_WRITE, 0, key, &a.qp));
	EXPECT_EQ(lent.bytes[5000], 'w');

	wr.invalidate_rkey = key;
	ASSERT_EQ(receive(), 0);
	ASSERT_EQ(ibv_post_send(a.qp.qp.get(), &wr, &bad), 0);
	ASSERT_EQ(a.completion().status, IBV_WC_SUCCESS);
	const ibv_wc wc = b.completion();

	EXPECT_EQ(std::tuple(wc.wc_flags, wc.invalidated_rkey), std::tuple(IBV_WC_WITH_INV, key));
	EXPECT_FALSE(can(IBV_WR_RDMA_WRITE, 0, key, &a.qp));
}

TEST_F(Windows, TypeTwoShowsItsNewKey)
{
	ASSERT_EQ(bind_second(range()), IBV_WC_SUCCESS);
	EXPECT_EQ(second->rkey, key);
}

TEST_F(Windows, TypeTwoIsBoundAgainOnlyAfterAnInvalidation)
{
	ibv_send_wr invalidate{};

	invalidate.opcode = IBV_WR_LOCAL_INV;
	invalidate.invalidate_rkey = key;
	EXPECT_EQ(bind_second(range()), IBV_WC_SUCCESS);
	EXPECT_EQ(post_on_b(invalidate), IBV_WC_SUCCESS);
	EXPECT_EQ(bind_second(range()), IBV_WC_SUCCESS);
	EXPECT_EQ(bind_second(range()), IBV_WC_MW_BIND_ERR);
}

TEST_F(Windows, TypeTwoIsInvalidatedOnlyThroughTheQpThatBoundIt)
{
	const verbs::Qp other{b.device, b.cq, 4};
	ibv_send_wr invalidate{};
	ibv_send_wr *bad = nullptr;

	ASSERT_EQ(bind_second(range()), IBV_WC_SUCCESS);
	verbs::connect(other, verbs::Qp{a.device, a.cq, 4});
	invalidate.opcode = IBV_WR_LOCAL_INV;
	invalidate.send_flags = IBV_SEND_SIGNALED;
	invalidate.invalidate_rkey = key;
	ASSERT_EQ(ibv_post_send(other.qp.get(), &invalidate, &bad), 0);
	EXPECT_EQ(b.completion().status, IBV_WC_MW_BIND_ERR);
	EXPECT_TRUE(can(IBV_WR_RDMA_WRITE, start, key, &a.qp));
}

TEST_F(Windows, FreeingAWindowDoesNotOvertakeItsBinding)
{
	constexpr int writes = 3;
	const ibv_sge source = b.memory.sge(0, 8);
	const auto target = a.memory.target(0);

	// Only some streaks are gathered, and only some of those for long enough.
	for (int round = 0; round < 200; round++) {
		Window window{ibv_alloc_mw(b.device.pd.get(), IBV_MW_TYPE_1)};
		ibv_mw_bind bind{0, IBV_SEND_SIGNALED, range()};

		for (int i = 0; i < writes; i++)
			ASSERT_EQ(b.qp.post_send(IBV_WR_RDMA_WRITE, 0, source, target), 0);
		ASSERT_EQ(ibv_bind_mw(b.qp.qp.get(), window.get(), &bind), 0);
		ASSERT_EQ(ibv_dealloc_mw(window.release()), 0);
		for (int i = 0; i < writes + 1; i++)
			ASSERT_EQ(b.completion().status, IBV_WC_SUCCESS);
	}
}

TEST_F(Windows, AnMrMustAllowBinding)
{
	EXPECT_EQ(bind_second({b.memory.mr.get(), b.memory.target(0).addr, 8, 0}),
		  IBV_WC_MW_BIND_ERR);
}

TEST_F(Windows, ReregistrationChangesTheRights)
{
	const uint32_t old = lent.mr->rkey;

	ASSERT_EQ(ibv_rereg_mr(lent.mr.get(), IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0,
			       verbs::all_access),
		  0);
	EXPECT_EQ(lent.mr->rkey, old);
	EXPECT_TRUE(can(IBV_WR_RDMA_WRITE, start, old));
	ASSERT_EQ(ibv_rereg_mr(lent.mr.get(), IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, 0),
		  0);
	EXPECT_FALSE(can(IBV_WR_RDMA_WRITE, start, old));
}

TEST_F(Windows, AnAtomicMustBeAlignedInMemoryToo)
{
	const verbs::Handle<ibv_mr, ibv_dereg_mr> mr{
		ibv_reg_mr(b.device.pd.get(), lent.bytes.data(), 8192,
			   verbs::all_access | IBV_ACCESS_MW_BIND)};

	ASSERT_EQ(bind_second({mr.get(), start + 1, 8,
			       IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_ZERO_BASED}),
		  IBV_WC_SUCCESS);
	EXPECT_FALSE(can(IBV_WR_ATOMIC_FETCH_AND_ADD, 0, key, &a.qp));
	second.reset();
}

TEST_F(Windows, AChosenIovaWithRelaxedOrdering)
{
	const verbs::Handle<ibv_mr, ibv_dereg_mr> mr{
		ibv_reg_mr_iova2(b.device.pd.get(), lent.bytes.data(), 8192, 0x70000,
				 verbs::all_access | IBV_ACCESS_RELAXED_ORDERING)};

	ASSERT_TRUE(mr);
	EXPECT_TRUE(can(IBV_WR_RDMA_WRITE, 0x71001, mr->rkey));
	EXPECT_EQ(lent.bytes[0x1001], 'w');
}

} // namespace
