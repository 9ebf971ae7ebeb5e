// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The extended posting and polling calls, domains, imports, and what is refused.
#include <cstring>

#include <unistd.h>

#include "fixture.hpp"

namespace
{

class Extended : public Unconnected
{
protected:
	Extended()
	{
		ibv_td_init_attr no_options{};
		ibv_parent_domain_init_attr init{};

		td.reset(ibv_alloc_td(a.device.context.get(), &no_options));
		init.pd = a.device.pd.get();
		init.td = td.get();
		parent.reset(ibv_alloc_parent_domain(a.device.context.get(), &init));
		qp.emplace(a.device, a.cq, [&](ibv_qp_init_attr_ex &attr) {
			attr.pd = parent.get();
			attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
			attr.send_ops_flags =
				IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_ATOMIC_WRITE;
		});
		verbs::connect(*qp, b.qp);
		ex = verbs::checked(ibv_qp_to_qp_ex(qp->qp.get()), "ibv_qp_to_qp_ex");
		ex->wr_flags = IBV_SEND_SIGNALED;
	}

	void add_write(uint64_t id, std::string text) const
	{
		ex->wr_id = id;
		ibv_wr_rdma_write(ex, b.memory.mr->rkey, b.memory.target(id).addr);
		ibv_wr_set_inline_data(ex, text.data(), text.size());
	}

	void write(int count) const
	{
		for (int id = 0; id < count; id++)
			verbs::check(qp->post_send(IBV_WR_RDMA_WRITE, id, {}), "ibv_post_send");
	}

	verbs::Handle<ibv_td, ibv_dealloc_td> td;
	verbs::Handle<ibv_pd, ibv_dealloc_pd> parent;
	std::optional<verbs::Qp> qp;
	ibv_qp_ex *ex = nullptr;
};

TEST_F(Extended, ABatchIsPostedWholeOrNotAtAll)
{
	ibv_wr_start(ex);
	add_write(0, "a");
	ibv_wr_abort(ex);

	ibv_wr_start(ex);
	add_write(1, "b");
	add_write(2, std::string(513, 'c'));
	EXPECT_EQ(ibv_wr_complete(ex), EINVAL);

	ibv_wr_start(ex);
	add_write(3, "d");
	add_write(4, "e");
	ASSERT_EQ(ibv_wr_complete(ex), 0);
	EXPECT_EQ(a.completion().wr_id, 3U);
	EXPECT_EQ(a.completion().wr_id, 4U);
	EXPECT_EQ(std::memcmp(b.memory.bytes.data(), "\0\0\0de", 6), 0);
	EXPECT_EQ(ibv_qp_to_qp_ex(a.qp.qp.get()), nullptr);
}

TEST_F(Extended, AtomicWriteNeedsAlignment)
{
	for (const size_t offset : {8, 20}) {
		ibv_wr_start(ex);
		ibv_wr_atomic_write(ex, b.memory.mr->rkey, b.memory.target(offset).addr,
				    "12345678");
		ASSERT_EQ(ibv_wr_complete(ex), 0);
	}
	EXPECT_EQ(a.completion().opcode, IBV_WC_ATOMIC_WRITE);
	EXPECT_EQ(a.completion().status, IBV_WC_REM_INV_REQ_ERR);
	EXPECT_STREQ(reinterpret_cast<char *>(&b.memory.bytes[8]), "12345678");
}

// Only for a libibverbs and a kernel that know FLUSH; test_provider.py enables it for those.
class DISABLED_Flush : public Extended
{
};

TEST_F(DISABLED_Flush, NeedsTheRight)
{
	constexpr int flush_global = 1 << 8;
	const verbs::Memory flushable{b.device, 4096, verbs::all_access | flush_global};
	void (*flush)(ibv_qp_ex *, uint32_t, uint64_t, size_t, uint8_t, uint8_t) = nullptr;

	std::memcpy(&flush, &ex->wr_atomic_write + 1, sizeof(flush));
	ibv_wr_start(ex);
	flush(ex, flushable.mr->rkey, flushable.target(0).addr, 4096, 1, 0);
	flush(ex, flushable.mr->rkey, 0, 0, 1, 1);
	flush(ex, b.memory.mr->rkey, b.memory.target(0).addr, 8, 1, 0);
	ASSERT_EQ(ibv_wr_complete(ex), 0);
	for (const auto status : {IBV_WC_SUCCESS, IBV_WC_SUCCESS, IBV_WC_REM_ACCESS_ERR})
		EXPECT_EQ(a.completion().status, status);
}

TEST_F(Extended, DomainsInUseAreNotFreed)
{
	EXPECT_EQ(ibv_dealloc_td(td.get()), EBUSY);
	EXPECT_EQ(ibv_dealloc_pd(a.device.pd.get()), EBUSY);
}

TEST_F(Extended, ATimestampFallsBetweenTwoReadingsOfTheClock)
{
	ibv_context *context = a.device.context.get();
	ibv_cq_init_attr_ex init{};
	ibv_poll_cq_attr no_options{};
	const auto now = [&] {
		ibv_values_ex values{IBV_VALUES_MASK_RAW_CLOCK, {}};

		verbs::check(ibv_query_rt_values_ex(context, &values), "ibv_query_rt_values_ex");
		return static_cast<uint64_t>(values.raw_clock.tv_nsec);
	};

	init.cqe = 4;
	init.wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_QP_NUM;
	ibv_cq_ex *cq = verbs::checked(ibv_create_cq_ex(context, &init), "ibv_create_cq_ex");
	const verbs::Handle<ibv_cq, ibv_destroy_cq> owner{ibv_cq_ex_to_cq(cq)};
	const verbs::Qp stamped{a.device, a.cq, [&](auto &attr) { attr.recv_cq = owner.get(); }};
	const uint64_t before = now();

	EXPECT_EQ(ibv_start_poll(cq, &no_options), ENOENT);
	ASSERT_EQ(stamped.post_recv(9, {}), 0);
	stamped.to_state(IBV_QPS_ERR);
	ASSERT_EQ(ibv_start_poll(cq, &no_options), 0);
	EXPECT_EQ(std::tuple(cq->wr_id, ibv_wc_read_qp_num(cq)),
		  std::tuple(9U, stamped.qp->qp_num));
	EXPECT_GE(ibv_wc_read_completion_ts(cq), before);
	EXPECT_LE(ibv_wc_read_completion_ts(cq), now());
	EXPECT_EQ(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
}

TEST_F(Extended, ResizingACqKeepsItsCompletionsAndItsArm)
{
	write(4);
	ASSERT_EQ(a.completion().wr_id, 0U);
	poll(nullptr, 0, End::glance_ms);
	ASSERT_EQ(ibv_req_notify_cq(a.cq.cq.get(), 0), 0);
	EXPECT_EQ(ibv_resize_cq(a.cq.cq.get(), 2), EINVAL);
	ASSERT_EQ(ibv_resize_cq(a.cq.cq.get(), 1000), 0);
	EXPECT_GE(a.cq.cq->cqe, 1000);
	write(1);
	for (const uint64_t id : {1, 2, 3, 0})
		EXPECT_EQ(a.completion().wr_id, id);
	EXPECT_TRUE(is_readable(a.cq.channel->fd, End::patience_ms));
}

TEST_F(Extended, ModerationHoldsAnEventForItsPeriod)
{
	ibv_modify_cq_attr attr{IBV_CQ_ATTR_MODERATE, {8, 60'000}};

	ASSERT_EQ(ibv_modify_cq(a.cq.cq.get(), &attr), 0);
	ASSERT_EQ(ibv_req_notify_cq(a.cq.cq.get(), 0), 0);
	const auto start = std::chrono::steady_clock::now();

	write(2);
	ASSERT_TRUE(is_readable(a.cq.channel->fd, End::patience_ms));
	EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds{60});
}

TEST_F(Extended, AnImportedMrIsTheSameMr)
{
	const verbs::Handle<ibv_context, ibv_close_device> context{verbs::checked(
		ibv_import_device(dup(b.device.context->cmd_fd)), "ibv_import_device")};
	ibv_pd *pd = verbs::checked(ibv_import_pd(context.get(), b.device.pd->handle), "import PD");
	ibv_mr *mr = verbs::checked(ibv_import_mr(pd, b.memory.mr->handle), "import MR");

	EXPECT_EQ(std::tuple(mr->rkey, mr->length),
		  std::tuple(b.memory.mr->rkey, b.memory.mr->length));
	ibv_unimport_mr(mr);
	ibv_unimport_pd(pd);
	ASSERT_EQ(qp->post_send(IBV_WR_RDMA_WRITE, 0, a.memory.sge(0, 8), b.memory.target(0)), 0);
	EXPECT_EQ(a.completion().status, IBV_WC_SUCCESS);
}

TEST_F(Extended, WhatIsUnsupportedIsRefusedAndNotAdvertised)
{
	ibv_context *context = a.device.context.get();
	ibv_pd *pd = a.device.pd.get();
	ibv_device_attr_ex device{};
	ibv_qp_init_attr raw{nullptr, a.cq.cq.get(), a.cq.cq.get(), nullptr, {}, IBV_QPT_RAW_PACKET,
			     0};
	ibv_srq_init_attr_ex tagged{};
	ibv_flow_attr flow{};
	const auto refused = [](const void *object) { return !object && errno == EOPNOTSUPP; };

	tagged.comp_mask = IBV_SRQ_INIT_ATTR_TYPE;
	tagged.srq_type = IBV_SRQT_TM;
	EXPECT_TRUE(refused(ibv_create_qp(pd, &raw)));
	EXPECT_TRUE(refused(ibv_create_srq_ex(context, &tagged)));
	EXPECT_TRUE(refused(ibv_create_flow(a.qp.qp.get(), &flow)));
	EXPECT_TRUE(refused(ibv_reg_dmabuf_mr(pd, 0, 64, 0, -1, 0)));

	ASSERT_EQ(ibv_query_device_ex(context, nullptr, &device), 0);
	EXPECT_EQ(device.raw_packet_caps | device.tm_caps.max_num_tags, 0U);
	EXPECT_FALSE(device.orig_attr.device_cap_flags & IBV_DEVICE_MANAGED_FLOW_STEERING);
}

} // namespace
