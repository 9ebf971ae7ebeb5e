// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Runs flows side by side, each in a thread, and samples them and the queue that they share.
#include <atomic>
#include <chrono>
#include <future>
#include <iostream>
#include <list>
#include <thread>
#include <vector>

#include "programs/load/load.hpp"
#include "queue.hpp"

namespace
{

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr const char *usage =
	R"(usage: rove-flows NAMESPACE write|read CLASS (SENDER RECEIVER START STOP)...

SENDER and RECEIVER are each DEVICE,ADDRESS, and START and STOP are in milliseconds. Every 10 ms it
prints the time in microseconds, the bytes in NAMESPACE's tbf qdisc, and each flow's bytes so far.
)";
constexpr size_t first_flow = 3;
constexpr size_t words_a_flow = 4;
constexpr milliseconds sample_period{10};

class Flow
{
public:
	Flow(std::span<const std::string> words, const Workload &work)
	    : start{std::stoi(words[2])}, stop{std::stoi(words[3])}, sender_{words[0]},
	      receiver_{words[1]}
	{
		const bool reads = work.opcode == IBV_WR_RDMA_READ;

		load_ = std::make_unique<Load>(reads ? receiver_ : sender_,
					       reads ? sender_ : receiver_, work);
	}

	// Stops dead, so that no backlog goes on flowing after its time.
	void run(Clock::time_point zero)
	{
		struct Stopped {
		};

		std::this_thread::sleep_until(zero + start);
		try {
			load_->run_while([&](uint64_t completed) {
				messages = completed;
				if (Clock::now() >= zero + stop)
					throw Stopped{};
				return true;
			});
		} catch (const Stopped &) {
			load_.reset();
		}
	}

	milliseconds start;
	milliseconds stop;
	std::atomic<uint64_t> messages = 0;

private:
	verbs::Device sender_;
	verbs::Device receiver_;
	std::unique_ptr<Load> load_;
};

void measure(const std::vector<std::string> &words)
{
	const Queue queue{words[0]};
	std::vector<std::vector<uint64_t>> samples;
	std::vector<std::future<void>> threads;
	std::list<Flow> flows;
	milliseconds end{};
	Workload work;

	// More is outstanding than any window lets out.
	work.opcode = words[1] == "read" ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
	work.size = 32768;
	work.depth = 16;
	work.settings.traffic_class = std::stoi(words[2]);
	for (size_t at = first_flow; at < words.size(); at += words_a_flow)
		end = std::max(end, flows.emplace_back(std::span{words}.subspan(at), work).stop);

	const auto zero = Clock::now() + milliseconds{50};

	threads.reserve(flows.size());
	for (Flow &flow : flows)
		threads.push_back(std::async(std::launch::async, &Flow::run, &flow, zero));
	for (milliseconds time{}; time <= end; time += sample_period) {
		std::this_thread::sleep_until(zero + time);
		auto &sample = samples.emplace_back();

		sample.push_back((Clock::now() - zero) / std::chrono::microseconds{1});
		sample.push_back(queue.bytes());
		for (const Flow &flow : flows)
			sample.push_back(flow.messages * work.size);
	}
	for (auto &thread : threads)
		thread.get();

	for (const auto &sample : samples) {
		for (const uint64_t value : sample)
			std::cout << value << ' ';
		std::cout << '\n';
	}
}

} // namespace

int main(int argc, char **argv)
{
	const std::vector<std::string> words{argv + 1, argv + argc};

	if (words.size() <= first_flow || (words.size() - first_flow) % words_a_flow != 0 ||
	    (words[1] != "write" && words[1] != "read")) {
		std::cerr << usage;
		return 2;
	}
	try {
		measure(words);
	} catch (const std::exception &error) {
		std::cerr << "rove-flows: " << error.what() << '\n';
		return 1;
	}
	return 0;
}
