// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What programs do with CQs that adapters allow, although the specification does not promise it.
#include <fstream>
#include <list>
#include <thread>

#include "fixture.hpp"

namespace
{

class Completions : public Connected
{
protected:
	// Completes so many receives at once, numbered from `first`, by flushing them.
	static void flush(const verbs::Qp &qp, uint64_t first, uint64_t count)
	{
		for (uint64_t id = first; id < first + count; id++)
			verbs::check(qp.post_recv(id, {}), "ibv_post_recv");
		qp.to_state(IBV_QPS_ERR);
	}

	static bool has_event(const verbs::Cq &cq, int timeout_ms = End::patience_ms)
	{
		if (!is_readable(cq.channel->fd, timeout_ms))
			return false;
		cq.take_event();
		return true;
	}

	// Waits for the event of a completion that is to come, and leaves the completion in the CQ.
	static void await(const verbs::Cq &cq, const std::function<void()> &cause)
	{
		verbs::check(ibv_req_notify_cq(cq.cq.get(), 0), "ibv_req_notify_cq");
		cause();
		ASSERT_TRUE(has_event(cq));
	}

	[[nodiscard]] verbs::Cq extended_cq(uint32_t entries, uint32_t flags = 0) const
	{
		verbs::Cq cq{a.device, 1};
		ibv_cq_init_attr_ex attr{};

		attr.cqe = entries;
		attr.channel = cq.channel.get();
		attr.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS;
		attr.flags = flags;
		cq.cq.reset(ibv_cq_ex_to_cq(verbs::checked(
			ibv_create_cq_ex(a.device.context.get(), &attr), "ibv_create_cq_ex")));
		return cq;
	}

	// Calls `work` with the first of four completions current. A deadlock ends the process.
	void in_a_batch(const std::function<void(const verbs::Cq &, verbs::Qp &)> &work) const
	{
		const verbs::Cq cq = extended_cq(16);
		auto *extended = reinterpret_cast<ibv_cq_ex *>(cq.cq.get());
		verbs::Qp qp{a.device, cq, 8};
		ibv_poll_cq_attr attr{};

		await(cq, [&] { flush(qp, 1, 4); });
		alarm(End::patience_ms / 1000);
		ASSERT_EQ(ibv_start_poll(extended, &attr), 0);
		work(cq, qp);
		EXPECT_EQ(extended->wr_id, 1U);
		ibv_end_poll(extended);
		alarm(0);
	}
};

using Batches = Completions;
using Counted = Completions;

TEST_F(Batches, ACqMayBeArmedInOne)
{
	in_a_batch([](const verbs::Cq &cq, verbs::Qp &qp) {
		await(cq, [&] { flush(qp, 5, 1); });
		std::jthread{[&] { EXPECT_EQ(ibv_req_notify_cq(cq.cq.get(), 0), 0); }}.join();
	});
}

TEST_F(Batches, ACqMayBePolledAndResizedInOne)
{
	in_a_batch([](const verbs::Cq &cq, verbs::Qp &) {
		EXPECT_EQ(End::completion_on(cq).wr_id, 2U);
		EXPECT_EQ(ibv_resize_cq(cq.cq.get(), 100), 0);
		EXPECT_EQ(End::completion_on(cq).wr_id, 3U);
	});
}

TEST_F(Batches, AQpMayBeResetAndDestroyedInOne)
{
	in_a_batch([](const verbs::Cq &cq, verbs::Qp &qp) {
		qp.to_state(IBV_QPS_RESET);
		qp.to_init();
		flush(qp, 5, 2);
		EXPECT_EQ(End::completion_on(cq).wr_id, 5U);
		EXPECT_EQ(ibv_destroy_qp(qp.qp.release()), 0);
		EXPECT_EQ(ibv_next_poll(reinterpret_cast<ibv_cq_ex *>(cq.cq.get())), ENOENT);
	});
}

TEST_F(Completions, ArmingACqThatHoldsSomeGivesOneEvent)
{
	await(a.cq, [&] { ASSERT_EQ(write(), 0); });
	ASSERT_EQ(ibv_req_notify_cq(a.cq.cq.get(), 0), 0);
	EXPECT_TRUE(has_event(a.cq, End::glance_ms));
	EXPECT_FALSE(has_event(a.cq, End::glance_ms));
}

TEST_F(Completions, ArmingForSolicitedOnesCountsOnlyThose)
{
	for (const unsigned flags : {unsigned{IBV_SEND_SOLICITED}, 0U}) {
		ASSERT_EQ(receive(), 0);
		await(b.cq, [&] { ASSERT_EQ(send(flags), 0); });
		ASSERT_EQ(ibv_req_notify_cq(b.cq.cq.get(), 1), 0);
		EXPECT_EQ(has_event(b.cq, End::glance_ms), flags != 0);
		EXPECT_EQ(b.completion().status, IBV_WC_SUCCESS);
	}
}

TEST_F(Completions, AStrictCqGivesAnEventOnlyForALaterOne)
{
	const std::string setting = std::string{a.device.context->device->ibdev_path} + "/strict";

	std::ofstream{setting} << "on";
	const verbs::Cq cq{a.device, 4};

	std::ofstream{setting} << "off";
	const verbs::Qp qp{a.device, cq, 4};

	await(cq, [&] { flush(qp, 0, 1); });
	ASSERT_EQ(ibv_req_notify_cq(cq.cq.get(), 0), 0);
	EXPECT_FALSE(has_event(cq, End::glance_ms));
	flush(qp, 1, 1);
	EXPECT_TRUE(has_event(cq));
}

TEST_F(Completions, ACqThatIgnoresOverrunsLosesOnlyWhatDoesNotFit)
{
	const verbs::Cq cq = extended_cq(2, IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN);
	const verbs::Qp qp{a.device, cq, 8};
	const verbs::Qp peer{b.device, b.cq, 8};

	verbs::connect(peer, qp, {.timeout = 20});
	for (uint64_t id = 0; id < 5; id++) {
		if (id == 4) {
			EXPECT_EQ(End::completion_on(cq).wr_id, 0U);
			EXPECT_EQ(End::completion_on(cq).wr_id, 1U);
		}
		ASSERT_EQ(qp.post_recv(id, {}), 0);
		ASSERT_EQ(peer.post_send(IBV_WR_SEND, id, {}), 0);
		ASSERT_EQ(b.completion().status, IBV_WC_SUCCESS);
	}
	EXPECT_EQ(End::completion_on(cq).wr_id, 4U);
	EXPECT_EQ(a.event(End::glance_ms), std::nullopt);
}

TEST_F(Completions, ANewQpHasTheRoomOfADestroyedOne)
{
	const verbs::Cq cq{a.device, 1024};
	const verbs::Qp large{a.device, cq, 1024};
	std::optional<verbs::Qp> small{std::in_place, a.device, cq, 8};

	await(cq, [&] { flush(large, 0, 1); });
	flush(*small, 2000, 8);
	flush(large, 1, 500);
	poll(nullptr, 0, End::glance_ms);
	small.emplace(a.device, cq, 8);
	flush(large, 501, 515);
	poll(nullptr, 0, End::glance_ms);
	flush(*small, 1016, 8);
	poll(nullptr, 0, End::glance_ms);

	uint64_t sum = 0;

	for (int i = 0; i < 1024; i++)
		sum += End::completion_on(cq).wr_id;
	EXPECT_EQ(sum, 1023U * 1024 / 2);
	EXPECT_EQ(a.event(0), std::nullopt);
}

// This runs on a clock that counts instructions.
TEST_F(Counted, DestroyingAQpCostsNoMoreForTheCompletionsOfOthers)
{
	constexpr int count = 10'000;
	constexpr int each = 3;
	const verbs::Cq cq{a.device, count * each};
	std::list<verbs::Qp> qps;
	std::vector<clock_t> tenths;
	ibv_wc wc{};

	for (int i = 0; i < count; i++)
		flush(qps.emplace_front(a.device, cq, each), 0, each);
	while (!qps.empty()) {
		const clock_t start = clock();

		for (int i = 0; i < count / 10; i++)
			qps.pop_front();
		tenths.push_back(clock() - start);
	}
	EXPECT_LT(tenths.front(), 2 * tenths.back()) << testing::PrintToString(tenths);
	EXPECT_EQ(ibv_poll_cq(cq.cq.get(), 1, &wc), 0);
}

} // namespace
