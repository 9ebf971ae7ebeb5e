// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What a connected QP costs among few, and among ten times as many.
#include <chrono>
#include <cstdio>
#include <fstream>
#include <vector>

#include <unistd.h>

#include "objects.hpp"

namespace
{

// All that the cgroup of this process is charged for. The test names its file.
uint64_t charged_bytes()
{
	const char *path = std::getenv("MEMORY_CURRENT");
	uint64_t bytes = 0;

	require(path && std::ifstream{path} >> bytes, "MEMORY_CURRENT names no memory.current");
	return bytes;
}

uint64_t now_ns()
{
	return std::chrono::nanoseconds{std::chrono::steady_clock::now().time_since_epoch()}
		.count();
}

class Crowd
{
public:
	explicit Crowd(const Job &job) : first_{job.first}, second_{job.second} {}

	// Reports the cost of each new QP, and then that of a WRITE on each of the newest.
	void measure(const std::string &name, size_t count)
	{
		const uint64_t bytes = charged_bytes();
		const uint64_t start = now_ns();

		grow_to(qps_.size() + count);

		const uint64_t connected = now_ns();

		for (size_t i = qps_.size() - count; i < qps_.size(); i += 2)
			write_on(qps_[i].get());
		report((name + "_write_ns").c_str(), (now_ns() - connected) / (count / 2));
		report((name + "_connect_ns").c_str(), (connected - start) / count);
		report((name + "_bytes").c_str(), (charged_bytes() - bytes) / count);
	}

	void grow_to(size_t count)
	{
		while (qps_.size() < count) {
			Qp a = make_qp(first_, IBV_QPT_RC, first_cq_.get());
			Qp b = make_qp(second_, IBV_QPT_RC, second_cq_.get());

			bring_up(first_, a.get(), {second_.gid, b->qp_num});
			bring_up(second_, b.get(), {first_.gid, a->qp_num});
			qps_.push_back(std::move(a));
			qps_.push_back(std::move(b));
		}
	}

private:
	void write_on(ibv_qp *qp) const
	{
		ibv_sge local = local_.sge(0, 64);
		ibv_send_wr wr = verbs::make_request(IBV_WR_RDMA_WRITE, local, remote_.target(0));
		ibv_wc wc{};

		verbs::check(post(qp, wr), "ibv_post_send");
		while (!ibv_poll_cq(first_cq_.get(), 1, &wc))
			usleep(100);
		require(wc.qp_num == qp->qp_num && wc.status == IBV_WC_SUCCESS, "a WRITE failed");
	}

	verbs::Device first_;
	verbs::Device second_;
	verbs::Memory local_{first_, 64};
	verbs::Memory remote_{second_, 64};
	Cq first_cq_ = make_cq(first_, 1);
	Cq second_cq_ = make_cq(second_, 1);
	std::vector<Qp> qps_;
};

} // namespace

void measure_scale(const Job &job)
{
	Crowd crowd{job};
	const size_t tenth = job.amount / 10;

	require(tenth && tenth % 2 == 0, "the amount must be a multiple of 20");
	crowd.measure("first", tenth);
	crowd.grow_to(9 * tenth);
	crowd.measure("last", tenth);
	report("connected", job.amount);
	std::getchar();
}
