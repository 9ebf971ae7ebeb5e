// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "mapping.hpp"

#include <cerrno>
#include <mutex>
#include <utility>

#include <pthread.h>
#include <sys/mman.h>

namespace rove
{
namespace
{

// Guards the list. It is held across fork(), so that a child can close its copy of a device.
struct ListLock {
	static inline pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

	static void lock() { pthread_mutex_lock(&mutex); }

	static void unlock() { pthread_mutex_unlock(&mutex); }
} list_lock;

Mapping *first_mapping;

[[gnu::constructor]] void hold_list_across_fork()
{
	pthread_atfork(ListLock::lock, ListLock::unlock, ListLock::unlock);
}

} // namespace

Mapping::~Mapping()
{
	const std::lock_guard guard{list_lock};

	unmap();
	unlink();
}

int Mapping::map(int command_fd, const rove_mapping &where)
{
	void *base = mmap(nullptr, where.length, PROT_READ | PROT_WRITE, MAP_SHARED, command_fd,
			  static_cast<off_t>(where.offset));

	if (base == MAP_FAILED)
		return errno;

	const std::lock_guard guard{list_lock};

	base_ = base;
	length_ = where.length;
	command_fd_ = command_fd;
	next_ = std::exchange(first_mapping, this);
	link_ = &first_mapping;
	if (next_)
		next_->link_ = &next_;
	return 0;
}

void Mapping::swap(Mapping &other) noexcept
{
	std::swap(base_, other.base_);
	std::swap(length_, other.length_);
}

void Mapping::unmap()
{
	if (base_)
		munmap(std::exchange(base_, nullptr), length_);
}

// This leaves next_ as it is, for a caller that is walking the list.
void Mapping::unlink()
{
	if (!link_)
		return;
	*link_ = next_;
	if (next_)
		next_->link_ = link_;
	link_ = nullptr;
}

void Mapping::unmap_all(int command_fd)
{
	const std::lock_guard guard{list_lock};

	for (Mapping *mapping = first_mapping; mapping; mapping = mapping->next_) {
		if (mapping->command_fd_ == command_fd) {
			mapping->unmap();
			mapping->unlink();
		}
	}
}

} // namespace rove
