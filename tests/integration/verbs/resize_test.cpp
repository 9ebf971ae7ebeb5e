// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A resize that cannot map its new ring, and one by a provider that knows no steps.
#include <fstream>

#include <rdma/ib_user_verbs.h>
#include <rove/abi.h>
#include <sys/resource.h>
#include <unistd.h>

#include "fixture.hpp"

namespace
{

using Resize = Connected;

std::string pinned_memory()
{
	std::ifstream status{"/proc/self/status"};

	for (std::string line; std::getline(status, line);)
		if (line.starts_with("VmPin:"))
			return line;
	throw std::runtime_error{"no VmPin"};
}

template <typename Verb> int without_address_space(const Verb &verb)
{
	rlimit usual{};

	verbs::check(getrlimit(RLIMIT_AS, &usual), "getrlimit");
	const rlimit none{0, usual.rlim_max};

	verbs::check(setrlimit(RLIMIT_AS, &none), "setrlimit");
	const int result = verb();

	verbs::check(setrlimit(RLIMIT_AS, &usual), "setrlimit");
	return result;
}

TEST_F(Resize, ACqThatCannotBeMappedStaysAsItWas)
{
	ibv_cq *cq = a.cq.cq.get();
	const int depth = cq->cqe;
	const std::string pinned = pinned_memory();

	ASSERT_EQ(write(), 0);
	EXPECT_EQ(without_address_space([&] { return ibv_resize_cq(cq, 2 * depth); }), ENOMEM);
	EXPECT_EQ(cq->cqe, depth);
	EXPECT_EQ(pinned_memory(), pinned);

	ASSERT_EQ(write(), 0);
	EXPECT_EQ(a.completion().status, IBV_WC_SUCCESS);
	EXPECT_EQ(a.completion().status, IBV_WC_SUCCESS);
}

TEST_F(Resize, AnSrqThatCannotBeMappedStaysAsItWas)
{
	ibv_srq_init_attr init{nullptr, {4, 1, 0}};
	const verbs::Handle<ibv_srq, ibv_destroy_srq> srq{
		verbs::checked(ibv_create_srq(a.device.pd.get(), &init), "ibv_create_srq")};
	const std::string pinned = pinned_memory();
	ibv_srq_attr attr{8, 0, 2};
	ibv_recv_wr receive{};
	ibv_recv_wr *bad = nullptr;
	const auto resize = [&] {
		return ibv_modify_srq(srq.get(), &attr, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT);
	};

	EXPECT_EQ(without_address_space(resize), ENOMEM);
	EXPECT_EQ(pinned_memory(), pinned);
	ASSERT_EQ(ibv_query_srq(srq.get(), &attr), 0);
	EXPECT_EQ(std::tuple(attr.max_wr, attr.srq_limit), std::tuple(4U, 0U));
	EXPECT_EQ(ibv_post_srq_recv(srq.get(), &receive, &bad), 0);
}

TEST_F(Resize, AMoveThatWasNotPreparedIsRefused)
{
	// ib_core's structures end in arrays, so they cannot be members.
	struct {
		uint64_t depth;
		rove_queue_resp driver;
	} response{};
	const verbs::Cq cq{a.device, 4};
	const struct [[gnu::packed]] {
		ib_uverbs_cmd_hdr header;
		void *response;
		uint32_t handle;
		uint32_t entries;
		rove_resize_req driver;
	} command{{IB_USER_VERBS_CMD_RESIZE_CQ, sizeof(command) / 4, sizeof(response) / 4},
		  &response,
		  cq.cq->handle,
		  100,
		  {ROVE_RESIZE_MOVE}};
	ibv_wc wc{};

	ASSERT_EQ(::write(a.device.context->cmd_fd, &command, sizeof(command)), -1);
	EXPECT_EQ(errno, EINVAL);
	EXPECT_EQ(ibv_poll_cq(cq.cq.get(), 1, &wc), 0);
}

} // namespace
