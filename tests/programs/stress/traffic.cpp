// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Connections that run until they are told to stop, and others that are destroyed beside them.
#include <algorithm>
#include <csignal>

#include <sched.h>
#include <unistd.h>

#include "connection.hpp"

namespace
{

// Half a second of retries, as the peer of a destroyed QP must use them all.
constexpr uint8_t doomed_timeout = 14;
constexpr uint8_t patient_timeout = 19;

volatile std::sig_atomic_t stopping;

class Traffic
{
public:
	Traffic(const Job &job, uint8_t timeout)
	    : first_{job.first}, second_{job.second}, random_{job.seed}
	{
		std::signal(SIGTERM, [](int) { stopping = 1; });
		lasting_.emplace_back(first_, second_, 2 * job.seed, timeout);
		lasting_.emplace_back(second_, first_, 2 * job.seed + 1, timeout);
	}

	[[nodiscard]] bool has_failed() const
	{
		return std::ranges::any_of(lasting_, &Connection::has_failed);
	}

	void step()
	{
		bool progress = false;

		for (Connection &connection : lasting_) {
			connection.post_more();
			progress |= connection.take_completions();
		}
		if (!progress)
			usleep(1000);
	}

	void destroy_one(Victim victim)
	{
		Connection doomed{first_, second_, random_.any() | (victim == Victim::srq),
				  doomed_timeout};

		for (uint32_t steps = random_.below(8); steps; steps--) {
			doomed.post_more();
			doomed.take_completions();
			step();
		}
		doomed.post_more();
		// Its packets and timers stay behind on this CPU.
		move_to_another_cpu();
		usleep(random_.below(2000));
		doomed.destroy(victim);
		while (!doomed.is_idle()) {
			doomed.take_completions();
			step();
		}
		doomed.finish();
		destroyed_++;
	}

	void finish()
	{
		uint64_t operations = 0;
		uint64_t bytes = 0;

		for (Connection &connection : lasting_) {
			connection.finish();
			operations += connection.verified_operations();
			bytes += connection.verified_bytes();
		}
		report("operations", operations);
		report("bytes", bytes);
		report("destroyed", destroyed_);
		report("failed", has_failed());
	}

private:
	static void move_to_another_cpu()
	{
		cpu_set_t set{};

		CPU_SET(sched_getcpu() ? 0 : 1, &set);
		// With only one, this fails and it stays.
		sched_setaffinity(0, sizeof(set), &set);
	}

	verbs::Device first_;
	verbs::Device second_;
	Random random_;
	std::deque<Connection> lasting_;
	uint64_t destroyed_ = 0;
};

} // namespace

void run_traffic(const Job &job)
{
	Traffic traffic{job, static_cast<uint8_t>(job.amount)};

	report("depth", Connection::depth);
	report("connected", 1);
	while (!stopping && !traffic.has_failed())
		traffic.step();
	traffic.finish();
}

void run_churn(const Job &job)
{
	Traffic traffic{job, static_cast<uint8_t>(job.amount)};
	Random random{job.seed};

	report("depth", Connection::depth);
	report("connected", 1);
	while (!stopping && !traffic.has_failed())
		traffic.destroy_one(
			random.among({Victim::qp, Victim::cq, Victim::srq, Victim::mr}));
	traffic.finish();
}

void run_destruction(const Job &job, Victim victim)
{
	Traffic traffic{job, patient_timeout};

	for (uint64_t round = 0; round < job.amount; round++) {
		traffic.step();
		traffic.destroy_one(victim);
	}
	traffic.finish();
}
