// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "tcp_load.hpp"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "marks.hpp"

namespace
{

constexpr int patience_ms = 60'000;

void check(int result, const char *what)
{
	verbs::check(result < 0 ? errno : 0, what);
}

void bind_to(int fd, const std::string &text)
{
	sockaddr_in address{};

	address.sin_family = AF_INET;
	if (inet_pton(AF_INET, text.c_str(), &address.sin_addr) != 1)
		throw std::invalid_argument{"'" + text + "' is not an IPv4 address"};
	check(bind(fd, reinterpret_cast<sockaddr *>(&address), sizeof(address)), "bind");
}

// Returns the other end.
int connect_to(int fd, const std::string &from, int listener)
{
	const int on = 1;
	sockaddr address{};
	socklen_t length = sizeof(address);

	bind_to(fd, from);
	check(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)), "TCP_NODELAY");
	check(getsockname(listener, &address, &length), "getsockname");
	check(connect(fd, &address, length), "connect");
	return accept(listener, nullptr, nullptr);
}

size_t moved(ssize_t result, const char *what)
{
	if (result < 0 && errno == EAGAIN)
		return 0;
	verbs::check(result < 0 ? errno : result ? 0 : ECONNRESET, what);
	return result;
}

} // namespace

TcpLoad::Socket::Socket(int descriptor) : fd{descriptor}
{
	check(fd, "a new socket");
}

TcpLoad::Socket::~Socket()
{
	close(fd);
}

TcpLoad::Connection::Connection(const std::string &from, const Socket &listener, size_t ring_size)
    : sender{socket(AF_INET, SOCK_STREAM, 0)}, receiver{connect_to(sender.fd, from, listener.fd)},
      source(ring_size), sink(ring_size)
{
	fill_distinctly(source.bytes, sender.fd);
}

TcpLoad::TcpLoad(const std::string &sender, const std::string &receiver, const Workload &work)
    : size_{work.size}, takes_turns_{work.takes_turns}
{
	const Socket listener{socket(AF_INET, SOCK_STREAM, 0)};

	bind_to(listener.fd, receiver);
	check(listen(listener.fd, 1), "listen");
	for (uint32_t i = 0; i < work.qps; i++)
		connections_.emplace_back(sender, listener, work.size * work.depth);
}

// Each message is sent alone, and the receiver takes all that it can at once.
bool TcpLoad::transfer(Connection &c) const
{
	const size_t ring = c.source.bytes.size();
	const uint64_t before = c.sent + c.received;

	while (c.sent < std::min(goal_, c.received - c.received % size_ + ring)) {
		const size_t rest = size_ - c.sent % size_;
		const size_t sent =
			moved(send(c.sender.fd, &c.source.bytes[c.sent % ring], rest, MSG_DONTWAIT),
			      "send");

		c.sent += sent;
		if (takes_turns_)
			end_turn();
		if (sent < rest)
			break;
	}
	if (c.received < c.sent)
		c.received += moved(recv(c.receiver.fd, &c.sink.bytes[c.received % ring],
					 ring - c.received % ring, MSG_DONTWAIT),
				    "recv");
	return c.sent + c.received != before;
}

void TcpLoad::sleep() const
{
	std::vector<pollfd> fds;

	for (const Connection &c : connections_)
		fds.push_back(c.received < c.sent || c.sent == goal_ ?
				      pollfd{c.receiver.fd, POLLIN, 0} :
				      pollfd{c.sender.fd, POLLOUT, 0});
	if (poll(fds.data(), fds.size(), patience_ms) <= 0)
		throw std::runtime_error{"nothing arrived for a minute"};
}

void TcpLoad::run(uint64_t messages)
{
	const auto is_done = [this](const Connection &c) { return c.received == goal_; };

	goal_ += messages * size_;
	while (!std::ranges::all_of(connections_, is_done)) {
		bool progress = false;

		for (Connection &c : connections_)
			progress |= transfer(c);
		if (!progress)
			sleep();
	}
}

void TcpLoad::verify_buffers() const
{
	for (const Connection &c : connections_) {
		const size_t used = std::min<uint64_t>(goal_, c.source.bytes.size());

		if (!std::ranges::equal(c.source.bytes.first(used), c.sink.bytes.first(used)))
			throw std::runtime_error{"a connection left the wrong bytes"};
	}
}
