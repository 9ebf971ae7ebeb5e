// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <csignal>
#include <functional>

#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.hpp"

namespace
{

// Runs `work` in a traced child, which shares our rings and our command file.
int count_system_calls(const std::function<bool()> &work)
{
	const pid_t child = fork();
	int status = 0;
	int stops = 0;

	if (!child) {
		ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
		kill(getpid(), SIGSTOP);
		_exit(work() ? 0 : 1);
	}
	waitpid(child, &status, 0);
	while (!ptrace(PTRACE_SYSCALL, child, nullptr, nullptr) &&
	       waitpid(child, &status, 0) == child && WIFSTOPPED(status))
		stops++;
	EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == 0) << "the work failed";
	// Each call stops on the way in and out, but for the exit.
	return (stops - 1) / 2;
}

class SystemCalls : public Connected
{
protected:
	[[nodiscard]] bool post_list(ibv_wr_opcode opcode, size_t length) const
	{
		std::array<ibv_send_wr, 32> list{};
		ibv_sge sge = a.memory.sge(0, 4096);
		const ibv_sge target = b.memory.target(0);
		ibv_send_wr *bad = nullptr;

		for (size_t i = 0; i < length; i++) {
			list.at(i).next = i + 1 < length ? &list.at(i + 1) : nullptr;
			list.at(i).sg_list = &sge;
			list.at(i).num_sge = 1;
			list.at(i).opcode = opcode;
			list.at(i).send_flags = IBV_SEND_SIGNALED;
			list.at(i).wr.rdma = {target.addr, target.lkey};
		}
		return !ibv_post_send(a.qp.qp.get(), list.data(), &bad);
	}
};

TEST_F(SystemCalls, TheCountIsTrue)
{
	EXPECT_EQ(count_system_calls([] { return true; }), 0);
	EXPECT_EQ(count_system_calls([] { return getppid() && getpid(); }), 2);
}

TEST_F(SystemCalls, ReceivingPollingAndArmingMakeNone)
{
	ASSERT_EQ(receive(), 0);
	ASSERT_EQ(send(), 0);
	ASSERT_EQ(a.completion().status, IBV_WC_SUCCESS);

	EXPECT_EQ(count_system_calls([this] {
			  ibv_cq *cq = b.cq.cq.get();
			  ibv_wc wc{};

			  return ibv_poll_cq(cq, 1, &wc) == 1 &&
				 ibv_poll_cq(b.cq.cq.get(), 1, &wc) == 0 &&
				 !ibv_req_notify_cq(cq, 0) && !ibv_req_notify_cq(cq, 1) &&
				 !receive() && !receive();
		  }),
		  0);
}

TEST_F(SystemCalls, AListOfSendsMakesOne)
{
	EXPECT_EQ(count_system_calls([this] { return post_list(IBV_WR_RDMA_WRITE, 32); }), 1);
	for (int i = 0; i < 32; i++)
		EXPECT_EQ(a.completion().status, IBV_WC_SUCCESS);
}

TEST_F(SystemCalls, SendsMakeNoneWhileTheEngineIsBusy)
{
	// With no receive posted, the kernel keeps coming back to the first of these.
	ASSERT_TRUE(post_list(IBV_WR_SEND, 1));
	EXPECT_EQ(count_system_calls([this] { return post_list(IBV_WR_RDMA_WRITE, 4); }), 0);

	ASSERT_EQ(b.qp.post_recv(0, b.memory.sge(0, 4096)), 0);
	for (int i = 0; i < 5; i++)
		EXPECT_EQ(a.completion().status, IBV_WC_SUCCESS);
}

} // namespace
