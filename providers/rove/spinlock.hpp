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

	// Makes lock() and unlock() do nothing, for a program that has promised to use the queue
	// from one thread at a time.
	void disable() { needed_ = false; }

	void lock()
	{
		if (needed_)
			pthread_spin_lock(&lock_);
	}

	void unlock()
	{
		if (needed_)
			pthread_spin_unlock(&lock_);
	}

private:
	pthread_spinlock_t lock_{};
	bool needed_ = true;
};

} // namespace rove
