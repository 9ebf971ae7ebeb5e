// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <chrono>
#include <future>
#include <iostream>
#include <map>
#include <optional>
#include <sstream>
#include <string_view>
#include <thread>
#include <vector>

#include <sched.h>

#include "bare_load.hpp"
#include "iwarp.hpp"
#include "load.hpp"
#include "marks.hpp"
#include "shared_load.hpp"
#include "support/options.hpp"
#include "tcp_load.hpp"

namespace
{

constexpr std::string_view usage = R"(usage: rove-load REQUESTER RESPONDER [NAME=VALUE]...

Runs a load between two RDMA devices of this host, each given as DEVICE,ADDRESS.
It checks the data, and prints the time that an operation took, as JSON.
For comparison, both may be tcp,ADDRESS; or bare, for nothing but the copies and
CRCs of packets of mtu=4096 bytes. RESPONDER may be several joined by "+", which
the threads are given in turn.

  op=write        write, read, send or add (which is always 8 bytes)
  type=rc         rc; or for SENDs on a link that loses none, uc or ud
  size=65536      bytes in a message
  count=1000      messages on each QP, after a tenth as many to warm up
  runs=1          how often to time that many
  threads=1       each has its own connections, CQs and memory; with more than
                  one, each is pinned to the CPU of its number
  share=nothing   nothing; or cq or srq, which all threads then share for
                  SENDs of unchecked data, and spin on
  wait=sleep      sleep, or spin on the CQs
  turns=0         1: after each post, let an emulator run its next CPU
  qps=1           connections in each thread
  depth=32        requests outstanding on each
  signal=1        signal every so many requests
  check=ends      ends: both ends of each message, and all bytes afterwards
                  all: every byte of every message
  ordering=strong strong, or relaxed for MRs with relaxed ordering
  timeout=14      the ACK timeout
  psn=0           the first PSN
)";

Workload read_workload(Options &options)
{
	Workload work;

	work.opcode = options.choice<ibv_wr_opcode>("op", "write",
						    {{"write", IBV_WR_RDMA_WRITE},
						     {"read", IBV_WR_RDMA_READ},
						     {"send", IBV_WR_SEND},
						     {"add", IBV_WR_ATOMIC_FETCH_AND_ADD}});
	work.size = work.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ?
			    options.number("size", 8, 8, 8) :
			    options.number("size", work.size, 1, 1U << 31);
	work.type = options.choice<ibv_qp_type>(
		"type", "rc", {{"rc", IBV_QPT_RC}, {"uc", IBV_QPT_UC}, {"ud", IBV_QPT_UD}});
	if (work.type != IBV_QPT_RC && work.opcode != IBV_WR_SEND)
		throw std::invalid_argument{"uc and ud need op=send"};
	work.qps = options.number("qps", work.qps, 1, 1 << 16);
	work.depth = options.number("depth", work.depth, 1, 1 << 14);
	work.signal_every = options.number("signal", work.signal_every, 1, work.depth);
	work.check_every_byte =
		options.choice<bool>("check", "ends", {{"ends", false}, {"all", true}});
	work.spins = options.choice<bool>("wait", "sleep", {{"sleep", false}, {"spin", true}});
	work.access |= options.choice<int>(
		"ordering", "strong", {{"strong", 0}, {"relaxed", IBV_ACCESS_RELAXED_ORDERING}});
	work.settings.timeout = options.number("timeout", work.settings.timeout, 0, 31);
	work.settings.psn = options.number("psn", work.settings.psn, 0, 0xffffff);
	return work;
}

struct Timing {
	uint64_t count;
	uint64_t qps;
	uint64_t runs;
	uint64_t threads;
	std::chrono::milliseconds settling{0}; // before the buffers are checked
};

void pin_to(size_t cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	verbs::check(sched_setaffinity(0, sizeof(cpus), &cpus) ? errno : 0, "sched_setaffinity");
}

template <typename AnyLoad> void run_all(std::deque<AnyLoad> &loads, uint64_t count)
{
	std::vector<std::future<void>> threads;

	if (loads.size() == 1)
		return loads.front().run(count);
	for (size_t cpu = 0; cpu < loads.size(); cpu++)
		threads.push_back(std::async(std::launch::async, [&loads, cpu, count] {
			pin_to(cpu);
			loads[cpu].run(count);
		}));
	for (auto &thread : threads)
		thread.get();
}

template <typename AnyLoad> void time(std::deque<AnyLoad> &loads, const Timing &timing)
{
	const uint64_t operations = timing.count * timing.qps * loads.size();
	std::ostringstream each;
	uint64_t sum = 0;

	run_all(loads, timing.count / 10);
	for (uint64_t run = 0; run < timing.runs; run++) {
		const auto start = std::chrono::steady_clock::now();

		mark<Mark::start>();
		run_all(loads, timing.count);
		mark<Mark::stop>();

		const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - start;

		each << (run ? ", " : "") << elapsed.count() / operations;
		sum += elapsed.count();
	}
	std::this_thread::sleep_for(timing.settling);
	for (const AnyLoad &load : loads)
		load.verify_buffers();
	std::cout << R"({"operations": )" << operations << R"(, "ns_per_operation": )"
		  << sum / (timing.runs * operations) << R"(, "runs": [)" << each.str() << "]}\n";
}

std::vector<std::string> split_at_plus(const std::string &text)
{
	std::istringstream stream{text};
	std::vector<std::string> parts;

	for (std::string part; std::getline(stream, part, '+');)
		parts.push_back(part);
	if (parts.empty())
		throw std::invalid_argument{"a responder is needed"};
	return parts;
}

void time_verbs(const verbs::Device &requester, const std::vector<std::string> &specs,
		Workload work, Timing timing)
{
	const std::deque<verbs::Device> responders(specs.begin(), specs.end());
	std::deque<verbs::Cq> fillers;
	std::deque<Load> loads;
	std::optional<IwarpConnector> connector;

	if (requester.context->device->transport_type == IBV_TRANSPORT_IWARP) {
		// siw's provider takes a queue at mmap() offset 0x90000 for an error. These cover
		// it.
		fillers.emplace_back(requester, 1 << 15);
		fillers.emplace_back(responders.front(), 1 << 15);
		work.connect = std::bind_front(&IwarpConnector::connect, &connector.emplace());
		work.writes_complete_early = work.opcode == IBV_WR_RDMA_WRITE;
		timing.settling = std::chrono::milliseconds{100};
	}
	for (size_t i = 0; i < timing.threads; i++)
		loads.emplace_back(requester, responders[i % responders.size()], work);
	time(loads, timing);
}

void time_shared(const verbs::Device &requester, const verbs::Device &responder,
		 const Workload &work, const Timing &timing, Shared shared)
{
	const SharedQueues queues{requester, responder, work, timing.threads};
	std::deque<SharedLoad> loads;

	while (loads.size() < timing.threads)
		loads.emplace_back(requester, responder, work, shared, queues);
	time(loads, timing);
}

void measure(const std::vector<std::string> &arguments)
{
	if (arguments.size() < 2)
		throw std::invalid_argument{"two devices are needed"};

	constexpr std::string_view tcp = "tcp,";
	const std::string &requester = arguments[0];
	const std::vector<std::string> responders = split_at_plus(arguments[1]);
	Options options{std::span{arguments}.subspan(2)};
	Workload work = read_workload(options);
	const Timing timing{options.number("count", 1000, 1, 1ULL << 40), work.qps,
			    options.number("runs", 1, 1, 1000),
			    options.number("threads", 1, 1, CPU_SETSIZE)};
	const size_t path_mtu = requester == "bare" ? options.number("mtu", 4096, 256, 4096) : 0;
	const auto shared = options.choice<Shared>(
		"share", "nothing",
		{{"nothing", Shared::nothing}, {"cq", Shared::cq}, {"srq", Shared::srq}});

	work.takes_turns = options.number("turns", 0, 0, 1);
	options.refuse_the_rest();
	if (requester == "bare" && responders.front() == "bare") {
		std::deque<BareLoad> loads;

		while (loads.size() < timing.threads)
			loads.emplace_back(work, path_mtu);
		time(loads, timing);
	} else if (requester.starts_with(tcp) && responders.front().starts_with(tcp)) {
		std::deque<TcpLoad> loads;

		for (size_t i = 0; i < timing.threads; i++)
			loads.emplace_back(requester.substr(tcp.size()),
					   responders[i % responders.size()].substr(tcp.size()),
					   work);
		time(loads, timing);
	} else if (shared != Shared::nothing) {
		time_shared(verbs::Device{requester}, verbs::Device{responders.front()}, work,
			    timing, shared);
	} else {
		time_verbs(verbs::Device{requester}, responders, work, timing);
	}
}

} // namespace

int main(int argc, char **argv)
{
	try {
		measure({argv + 1, argv + argc});
	} catch (const std::invalid_argument &error) {
		std::cerr << "rove-load: " << error.what() << "\n\n" << usage;
		return 2;
	} catch (const std::exception &error) {
		std::cerr << "rove-load: " << error.what() << '\n';
		return 1;
	}
	return 0;
}
