// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <atomic>
#include <future>
#include <iostream>
#include <sstream>
#include <thread>
#include <utility>

#include <sys/resource.h>

#include "qps.hpp"
#include "support/options.hpp"
#include "tcp.hpp"

namespace
{

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr const char *usage = R"(usage: rove-crowd RECEIVER SENDER... [NAME=VALUE]...

Runs many flows from the senders to the receiver, each given as DEVICE,ADDRESS,NAMESPACE.
It prints "started", and at the end what each flow delivered, as JSON.

  qps=0           RC connections, of the senders in turn
  op=write        write; read, by the receiver; or send, to one SRQ
  size=8192       bytes in a message
  depth=4         requests posted on each
  count=0         messages on each, if they are to end
  receives=64     entries of the SRQ
  paged=0         1 takes each message from untouched on-demand memory
  timeout=14      the ACK timeout
  retries=7       retry_cnt
  die=0           1 destroys every responder before the start
  bursts=0        instead, each sends one message at once, so many times, 2 ms apart
  tcp=0           TCP connections, of the senders in turn from the last
  cc=cubic        their algorithm: cubic, bbr or dctcp
  small=0         times a small WRITE after each pause of so many microseconds,
                  from the last sender, which then has no other flow
  small_size=64   its length
  ms=2000         how long it runs
  warm=500        the milliseconds at the start whose deliveries do not count
)";
constexpr milliseconds nap{10};

using Durations = std::vector<Clock::duration>;

Hosts parse_hosts(std::span<const std::string> words)
{
	std::vector<Host> all;

	for (const std::string &word : words) {
		std::istringstream fields{word};
		Host &host = all.emplace_back();

		for (std::string *field : {&host.device, &host.address, &host.netns})
			std::getline(fields, *field, ',');
	}
	if (all.size() < 2)
		throw std::invalid_argument{"it needs a receiver and a sender"};
	return {all[0], {all.begin() + 1, all.end()}};
}

QpLoad parse_load(Options &options)
{
	QpLoad load;

	load.qps = options.number("qps", 0, 0, 30000);
	load.opcode = options.choice<ibv_wr_opcode>(
		"op", "write",
		{{"write", IBV_WR_RDMA_WRITE}, {"read", IBV_WR_RDMA_READ}, {"send", IBV_WR_SEND}});
	load.size = options.number("size", 8192, 1, 1 << 30);
	load.depth = options.number("depth", 4, 1, 1024);
	load.paged = options.number("paged", 0, 0, 1);
	load.count = options.number("count", load.paged, load.paged, 1000000);
	load.die = options.number("die", 0, 0, 1);
	load.receives = options.number("receives", 64, 1, 32768);
	load.settings.timeout = options.number("timeout", 14, 0, 31);
	load.settings.retry_count = options.number("retries", 7, 0, 7);
	return load;
}

class SmallWriter
{
public:
	SmallWriter(const Host &from, const Host &to, size_t size)
	    : size_{size}, here_{from.spec()}, there_{to.spec()}
	{
		verbs::connect(requester_, responder_);
	}

	void write() const
	{
		ibv_wc wc{};

		verbs::check(ibv_req_notify_cq(cq_.cq.get(), 0), "ibv_req_notify_cq");
		verbs::check(requester_.post_send(IBV_WR_RDMA_WRITE, 0, source_.sge(0, size_),
						  sink_.target(0)),
			     "ibv_post_send");
		cq_.take_event();
		if (ibv_poll_cq(cq_.cq.get(), 1, &wc) != 1 || wc.status != IBV_WC_SUCCESS)
			throw std::runtime_error{"the small WRITE has failed"};
	}

private:
	size_t size_;
	verbs::Device here_;
	verbs::Device there_;
	verbs::Memory source_{here_, size_};
	verbs::Memory sink_{there_, size_};
	verbs::Cq cq_{here_, 1};
	verbs::Cq unused_{there_, 1};
	verbs::Qp requester_{here_, cq_, 1};
	verbs::Qp responder_{there_, unused_, 1};
};

// Return: how long each took that began after `from`, in order of length.
Durations time_until(const std::atomic<bool> &done, Clock::time_point from, microseconds pause,
		     const std::function<void()> &action)
{
	Durations taken;

	do {
		std::this_thread::sleep_for(pause);

		const auto start = Clock::now();

		action();
		if (start < from)
			taken.clear();
		taken.push_back(Clock::now() - start);
	} while (!done);
	std::ranges::sort(taken);
	return taken;
}

void print(const char *name, const std::vector<Tally> &tallies)
{
	const char *separator = "";

	std::cout << '"' << name << "\": [";
	for (const Tally &tally : tallies)
		std::cout << std::exchange(separator, ", ") << '[' << tally.bytes << ", "
			  << tally.longest_stall / microseconds{1} << ", " << tally.failed << ']';
	std::cout << "], ";
}

// Return: how long each took, in order of length.
Durations run_bursts(Qps &qps, uint64_t count, const Period &period)
{
	Durations taken;

	while (taken.size() < count) {
		std::this_thread::sleep_for(milliseconds{2});

		const auto start = Clock::now();

		qps.run_burst(period);
		taken.push_back(Clock::now() - start);
	}
	std::ranges::sort(taken);
	return taken;
}

void print(const char *name, const Durations &sorted, size_t percentile)
{
	std::cout << ", \"" << name << "_us\": "
		  << sorted[std::min(sorted.size() * percentile / 100, sorted.size() - 1)] /
			     microseconds{1};
}

void measure(Hosts hosts, Options options)
{
	const QpLoad load = parse_load(options);
	const auto sockets = options.number("tcp", 0, 0, 4096);
	const auto algorithm = options.choice<std::string>(
		"cc", "cubic", {{"cubic", "cubic"}, {"bbr", "bbr"}, {"dctcp", "dctcp"}});
	const microseconds small_pause{options.number("small", 0, 0, 1000000)};
	const auto small_size = options.number("small_size", 64, 1, 1 << 30);
	const auto bursts = options.number("bursts", 0, 0, 1000);
	const milliseconds length{options.number("ms", 2000, 1, 3600000)};
	const milliseconds warm{options.number("warm", 500, 0, length.count())};
	const rlimit files{1 << 16, 1 << 16};
	std::unique_ptr<SmallWriter> writer;

	options.refuse_the_rest();
	verbs::check(setrlimit(RLIMIT_NOFILE, &files) ? errno : 0, "setrlimit");
	if (small_pause.count()) {
		if (hosts.senders.size() < 2)
			throw std::invalid_argument{"small= needs a sender of its own"};
		writer = std::make_unique<SmallWriter>(hosts.senders.back(), hosts.receiver,
						       small_size);
		hosts.senders.pop_back();
	}

	const auto qps = load.qps ? std::make_unique<Qps>(hosts, load) : nullptr;
	TcpFlows tcp{hosts, static_cast<uint32_t>(sockets), algorithm};
	Durations burst_times(1);
	std::atomic<bool> done = false;

	// So that its path has been timed, as that of a program that has been running.
	if (writer)
		writer->write();
	std::cout << "started" << std::endl;

	const auto start = Clock::now();
	const Period period{start + warm, start + length};

	if (qps && !bursts)
		qps->post();

	auto naps = std::async(std::launch::async, time_until, std::cref(done), start,
			       microseconds{}, [] { std::this_thread::sleep_for(nap); });
	auto writes = std::async(std::launch::async, [&] {
		return writer ? time_until(done, period.warm, small_pause,
					   [&] { writer->write(); }) :
				Durations(1);
	});
	auto of_tcp = std::async(std::launch::async, &TcpFlows::run, &tcp, period);
	auto of_qps = std::async(std::launch::async, [&] {
		if (qps && bursts)
			burst_times = run_bursts(*qps, bursts, period);
		else if (qps)
			qps->run(period);
		return qps ? qps->tallies() : std::vector<Tally>{};
	});

	of_qps.wait();
	of_tcp.wait();
	done = true;

	const auto took = Clock::now() - start;
	const Durations small = writes.get();

	std::cout << '{';
	print("qps", of_qps.get());
	print("tcp", of_tcp.get());
	std::cout << "\"took_us\": " << took / microseconds{1};
	print("longest_nap", naps.get(), 100);
	print("small_write", small, 50);
	print("slow_small_write", small, 99);
	print("slowest_small_write", small, 100);
	print("burst", burst_times, 50);
	std::cout << "}\n";
}

} // namespace

int main(int argc, char **argv)
{
	try {
		const std::vector<std::string> words{argv + 1, argv + argc};
		const auto options = std::ranges::find_if(words, [](const std::string &word) {
			return word.find('=') != std::string::npos;
		});

		measure(parse_hosts({words.begin(), options}), Options{{options, words.end()}});
	} catch (const std::invalid_argument &error) {
		std::cerr << "rove-crowd: " << error.what() << "\n\n" << usage;
		return 2;
	} catch (const std::exception &error) {
		std::cerr << "rove-crowd: " << error.what() << '\n';
		return 1;
	}
	return 0;
}
