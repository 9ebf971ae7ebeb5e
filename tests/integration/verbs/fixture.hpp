// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <stdexcept>

#include <gtest/gtest.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/verbs.hpp"

inline bool is_readable(int fd, int timeout_ms)
{
	pollfd request{fd, POLLIN, 0};

	return poll(&request, 1, timeout_ms) == 1;
}

inline std::string from_environment(const char *variable)
{
	const char *value = std::getenv(variable);

	if (!value)
		throw std::runtime_error{std::string{variable} + " is not set"};
	return value;
}

// A forked child that does nothing for as long as this exists.
struct SleepingChild {
	SleepingChild()
	{
		verbs::check(pid < 0 ? errno : 0, "fork");
		while (!pid)
			pause();
	}
	SleepingChild(const SleepingChild &) = delete;
	SleepingChild &operator=(const SleepingChild &) = delete;
	~SleepingChild()
	{
		kill(pid, SIGKILL);
		waitpid(pid, nullptr, 0);
	}

	pid_t pid = fork();
};

// One end of a connection, on the device that an environment variable names as DEVICE,ADDRESS.
struct End {
	static constexpr int patience_ms = 30'000;
	static constexpr int glance_ms = 100;

	explicit End(const char *variable, int cq_entries = 128)
	    : device{from_environment(variable)}, memory{device, 65536}, cq{device, cq_entries},
	      qp{device, cq, 64, 32}
	{
	}

	[[nodiscard]] ibv_wc completion(int timeout_ms = patience_ms) const
	{
		return completion_on(cq, timeout_ms);
	}

	// Sleeps a millisecond at a time, so as to leave the CQ's events alone.
	[[nodiscard]] static ibv_wc completion_on(const verbs::Cq &cq, int timeout_ms = patience_ms)
	{
		ibv_wc wc{};

		for (int waited = 0; waited < timeout_ms; waited++) {
			const int count = ibv_poll_cq(cq.cq.get(), 1, &wc);

			verbs::check(count < 0 ? -count : 0, "ibv_poll_cq");
			if (count)
				return wc;
			poll(nullptr, 0, 1);
		}
		throw std::runtime_error{"no completion came"};
	}

	[[nodiscard]] std::optional<ibv_event_type> event(int timeout_ms = patience_ms) const
	{
		ibv_async_event event{};

		if (!is_readable(device.context->async_fd, timeout_ms) ||
		    ibv_get_async_event(device.context.get(), &event))
			return {};
		ibv_ack_async_event(&event);
		return event.event_type;
	}

	verbs::Device device;
	verbs::Memory memory;
	verbs::Cq cq;
	verbs::Qp qp;
};

class Unconnected : public testing::Test
{
protected:
	End a{"DEVICE_A"};
	End b{"DEVICE_B"};
};

class Connected : public Unconnected
{
protected:
	Connected() { verbs::connect(a.qp, b.qp, {.timeout = 20}); }

	[[nodiscard]] int write(unsigned flags = IBV_SEND_SIGNALED) const
	{
		return a.qp.post_send(IBV_WR_RDMA_WRITE, 0, a.memory.sge(0, 8), b.memory.target(0),
				      flags);
	}

	[[nodiscard]] int send(unsigned flags = IBV_SEND_SIGNALED) const
	{
		return a.qp.post_send(IBV_WR_SEND, 0, a.memory.sge(0, 8), {}, flags);
	}

	[[nodiscard]] int receive() const { return b.qp.post_recv(0, b.memory.sge(0, 8)); }
};
