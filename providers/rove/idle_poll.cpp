// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "idle_poll.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include <linux/time_types.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace rove
{
namespace
{

constexpr unsigned polls_per_pause = 16;
// A sleep lasts for the time waited so far, divided by this. So a completion is never seen much too
// late, and yet a long wait takes few sleeps.
constexpr uint64_t sleep_share = 64;
constexpr uint64_t shortest_sleep_ns = 1'000;
constexpr uint64_t longest_sleep_ns = 999'999'999;

// Both count from this thread's last completion, on any CQ.
thread_local unsigned empty_polls;
thread_local uint64_t slept_ns;

IdlePoll from_environment() noexcept
{
	const char *value = secure_getenv("ROVE_IDLE_POLL");

	if (value && !std::strcmp(value, "yield"))
		return IdlePoll::yield;
	return value && !std::strcmp(value, "sleep") ? IdlePoll::sleep : IdlePoll::spin;
}

// Polling is no cancellation point and leaves errno alone, so this does not call nanosleep().
void sleep_a_share()
{
	const uint64_t ns = std::clamp(slept_ns / sleep_share, shortest_sleep_ns, longest_sleep_ns);
	const __kernel_old_timespec time{0, static_cast<long>(ns)};
	const int error = errno;

	syscall(SYS_nanosleep, &time, nullptr);
	errno = error;
	slept_ns += ns;
}

} // namespace

const IdlePoll idle_poll = from_environment();

void pause_if_idle(bool found_completion)
{
	if (found_completion) {
		empty_polls = 0;
		slept_ns = 0;
	} else if (++empty_polls % polls_per_pause == 0) {
		if (idle_poll == IdlePoll::sleep)
			sleep_a_share();
		else
			sched_yield();
	}
}

} // namespace rove
