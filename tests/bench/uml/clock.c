// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The native clock, for User-Mode Linux. It runs only while the guest's kernel does, on the
 * real CPU. Time in the guest's programs and in ptrace is left out, and a wait is skipped
 * but counted. Timers are looked at on the way to a program and when idle, so no host signal
 * disturbs a measurement.
 */
#include <stdbool.h>
#include <time.h>

#include <os.h>

/* What entering and leaving a real kernel costs. */
#define SYSTEM_CALL_NS	150

static long long left_out_ns, stopped_ns, deadline_ns;

long long os_nsecs(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec - left_out_ns;
}

int os_timer_one_shot(unsigned long long nsecs)
{
	static bool has_taken_over;

	/* The guest boots with the host's periodic timer. */
	if (!has_taken_over)
		os_timer_disable();
	has_taken_over = true;
	deadline_ns = os_nsecs() + nsecs;
	return 0;
}

/* Return: whether a timer has fired. If none has, the clock is stopped. */
int native_clock_leave(void)
{
	stopped_ns = os_nsecs();
	if (!deadline_ns || stopped_ns < deadline_ns)
		return 0;
	deadline_ns = 0;
	deliver_alarm();
	return 1;
}

void native_clock_enter(void)
{
	left_out_ns += os_nsecs() - stopped_ns - SYSTEM_CALL_NS;
}

/* Return: whether there was a timer to wait for. */
int native_clock_idle(void)
{
	long long wait_ns = deadline_ns - os_nsecs();

	if (deadline_ns && wait_ns > 0)
		left_out_ns -= wait_ns;
	return native_clock_leave();
}
