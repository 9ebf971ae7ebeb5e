// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "tcp.hpp"

#include <array>

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/epoll.h>
#include <unistd.h>

namespace
{

void check(int result, const char *what)
{
	verbs::check(result < 0 ? errno : 0, what);
}

} // namespace

TcpFlows::Fd::Fd(int result, const char *what) : fd{result}
{
	check(result, what);
}

TcpFlows::Fd::~Fd()
{
	close(fd);
}

// It leaves the calling thread in that namespace, which the verbs do not care about.
int TcpFlows::make_socket(const Host &host, const std::string &algorithm)
{
	const Fd netns{open(("/run/netns/" + host.netns).c_str(), O_RDONLY), "a namespace"};
	// What is unsent at the end must not go on into the next run.
	const linger reset{1, 0};
	const int unsent = 1 << 16;

	check(setns(netns.fd, CLONE_NEWNET), "setns");

	const int fd = socket(AF_INET, SOCK_STREAM, 0);

	check(setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, algorithm.data(), algorithm.size()),
	      "TCP_CONGESTION");
	check(setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent, sizeof(unsent)),
	      "TCP_NOTSENT_LOWAT");
	check(setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset)), "SO_LINGER");
	return fd;
}

TcpFlows::TcpFlows(const Hosts &hosts, uint32_t count, const std::string &algorithm)
{
	if (!count)
		return;

	const Fd listener{make_socket(hosts.receiver, algorithm), "socket"};
	sockaddr_in address{AF_INET, 0, {inet_addr(hosts.receiver.address.c_str())}, {}};
	auto *generic = reinterpret_cast<sockaddr *>(&address);
	socklen_t length = sizeof(address);

	check(bind(listener.fd, generic, length), "bind");
	check(listen(listener.fd, 1), "listen");
	check(getsockname(listener.fd, generic, &length), "getsockname");
	for (uint32_t i = 0; i < count; i++) {
		const size_t senders = hosts.senders.size();
		const Host &sender = hosts.senders[senders - 1 - i % senders];

		sockets_.emplace_back(make_socket(sender, algorithm), "socket");
		check(connect(sockets_.back().fd, generic, length), "connect");
		sockets_.emplace_back(accept(listener.fd, nullptr, nullptr), "accept");
	}
}

std::vector<Tally> TcpFlows::run(const Period &period)
{
	constexpr int clock_check_ms = 10;
	const Fd epoll{epoll_create1(0), "epoll_create1"};
	std::vector<Tally> tallies(sockets_.size() / 2);
	std::array<epoll_event, 64> events;
	std::vector<char> buffer(1 << 16);

	for (uint32_t i = 0; i < sockets_.size(); i++) {
		epoll_event event{i % 2 ? EPOLLIN : EPOLLOUT, {.u32 = i}};

		check(epoll_ctl(epoll.fd, EPOLL_CTL_ADD, sockets_[i].fd, &event), "epoll_ctl");
	}
	while (!sockets_.empty() && Clock::now() < period.end) {
		const int count =
			epoll_wait(epoll.fd, events.data(), events.size(), clock_check_ms);

		for (const epoll_event &event : std::span{events}.first(std::max(count, 0))) {
			const uint32_t i = event.data.u32;
			const int fd = sockets_[i].fd;
			const ssize_t moved =
				i % 2 ? recv(fd, buffer.data(), buffer.size(), MSG_DONTWAIT) :
					send(fd, buffer.data(), buffer.size(),
					     MSG_DONTWAIT | MSG_NOSIGNAL);

			tallies[i / 2].failed |= moved < 0 && errno != EAGAIN;
			if (i % 2 && moved > 0)
				tallies[i / 2].add(moved, period);
		}
	}
	for (Tally &tally : tallies)
		tally.add(0, period);
	return tallies;
}
