// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <pthread.h>

namespace rove
{

// Unlike a mutex, it makes no system call even when threads contend.
class Spinlock
{
public:
	Spinlock() { pthread_spin_init(&lock_, PTHREAD_PROCESS_PRIVATE); }
	~Spinlock() { pthread_spin_destroy(&lock_); }
	Spinlock(const Spinlock &) = delete;
	Spinlock &operator=(const Spinlock &) = delete;

	void lock() { pthread_spin_lock(&lock_); }
	void unlock() { pthread_spin_unlock(&lock_); }

private:
	pthread_spinlock_t lock_{};
};

} // namespace rove
