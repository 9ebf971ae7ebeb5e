// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Lets virtual time pass while programs spin.
 *
 * With time-travel=inf-cpu, User-Mode Linux advances its clock only while every thread sleeps, so
 * one thread that spins would stop the whole guest. This file puts such a thread to sleep. Its
 * first sleep is short, and later ones are a small share of the time that it has waited so far. So
 * it is never late by more than that share, and an hour takes only some thousands of sleeps.
 *
 * A thread that spins on system calls is recognized by counting them, which gives the same result
 * in every run. One that spins on memory has to be interrupted by the host's clock, which does not.
 */
#include <linux/hrtimer.h>
#include <linux/sched.h>
#include <linux/timekeeping.h>
#include <linux/uaccess.h>
#include <asm/unistd.h>
#include <spinning.h>
#include <sysdep/ptrace.h>

#define IDLE_CALLS_PER_SLEEP	64
#define SLEEP_SHARE		64
#define SHORTEST_SLEEP_NS	NSEC_PER_USEC
#define LONGEST_SLEEP_NS	NSEC_PER_SEC
/* The CPU time that a thread may use without entering the kernel: at first, and once it has. */
#define FIRST_QUANTUM_NS	(200 * NSEC_PER_MSEC)
#define LATER_QUANTUM_NS	(100 * NSEC_PER_USEC)

static void sleep_a_share(u64 longest_ns)
{
	struct thread_struct *thread = &current->thread;
	ktime_t ns = clamp_t(u64, thread->waited_ns / SLEEP_SHARE, SHORTEST_SLEEP_NS, longest_ns);

	thread->waited_ns += ns;
	set_current_state(TASK_INTERRUPTIBLE);
	schedule_hrtimeout(&ns, HRTIMER_MODE_REL);
}

static void count_idle_call(void)
{
	if (++current->thread.idle_calls % IDLE_CALLS_PER_SLEEP == 0)
		sleep_a_share(LONGEST_SLEEP_NS);
}

/* Whether a system call has only looked at something, and found no work. */
static bool is_idle_call(int number, long result)
{
	switch (number) {
	case __NR_clock_gettime:
	case __NR_gettimeofday:
	case __NR_sched_yield:
	case __NR_time:
		return true;
	case __NR_epoll_pwait:
	case __NR_epoll_pwait2:
	case __NR_epoll_wait:
	case __NR_poll:
	case __NR_ppoll:
	case __NR_pselect6:
	case __NR_select:
	case __NR_wait4:
		return result == 0;
	default:
		return result == -EAGAIN;
	}
}

void spinning_after_syscall(int number, long result, bool has_slept)
{
	struct thread_struct *thread = &current->thread;

	if (has_slept) {
		thread->idle_calls = 0;
		thread->waited_ns = 0;
	} else if (is_idle_call(number, result)) {
		count_idle_call();
	} else {
		/*
		 * Any other call may be work, which must take next to no time. It may also be a
		 * loop that waits for a file, which must not stop the clock.
		 */
		thread->waited_ns = 0;
		count_idle_call();
	}
}

long long spinning_quantum_ns(void)
{
	return current->thread.was_interrupted ? LATER_QUANTUM_NS : FIRST_QUANTUM_NS;
}

/* The thread may be computing, so its clock runs no faster than the host's. */
void spinning_interrupted(void)
{
	current->thread.was_interrupted = true;
	sleep_a_share(LATER_QUANTUM_NS);
}

/* Gives RDTSC and RDTSCP the virtual time in nanoseconds. Return: whether it was one of them. */
bool spinning_emulate_tsc(struct uml_pt_regs *regs)
{
	const u8 __user *ip = (const u8 __user *)UPT_IP(regs);
	u8 code[3];
	u64 now;

	if (copy_from_user(code, ip, 2) || code[0] != 0x0f)
		return false;
	if (code[1] == 0x31) {
		UPT_IP(regs) += 2;
	} else if (code[1] == 0x01 && !get_user(code[2], ip + 2) && code[2] == 0xf9) {
		UPT_IP(regs) += 3;
		UPT_CX(regs) = 0;
	} else {
		return false;
	}

	count_idle_call();
	now = ktime_get_ns();
	UPT_AX(regs) = lower_32_bits(now);
	UPT_DX(regs) = upper_32_bits(now);
	return true;
}
