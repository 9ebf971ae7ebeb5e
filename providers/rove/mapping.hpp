// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Mapping the kernel's ring buffers into the process, and replacing one when a queue is resized.
#pragma once

#include <cerrno>
#include <cstddef>
#include <utility>

#include <rove/abi.h>
#include <sys/mman.h>

namespace rove
{

// Owns the mapping of a queue's ring buffers. It stays valid if the device is removed.
class Mapping
{
public:
	Mapping() = default;
	Mapping(const Mapping &) = delete;
	Mapping &operator=(const Mapping &) = delete;

	~Mapping()
	{
		if (base_)
			munmap(base_, length_);
	}

	// Must not be called if something is mapped already. Returns 0 or an errno.
	int map(int command_fd, const rove_mapping &where)
	{
		void *base = mmap(nullptr, where.length, PROT_READ | PROT_WRITE, MAP_SHARED,
				  command_fd, static_cast<off_t>(where.offset));

		if (base == MAP_FAILED)
			return errno;
		base_ = base;
		length_ = where.length;
		return 0;
	}

	void swap(Mapping &other) noexcept
	{
		std::swap(base_, other.base_);
		std::swap(length_, other.length_);
	}

	[[nodiscard]] void *base() const { return base_; }

private:
	void *base_ = nullptr;
	size_t length_ = 0;
};

// Resizes a CQ or an SRQ. The kernel prepares the next ring, we map it, and only then does the
// kernel move the entries to it, so a failure at any step leaves the queue as it was.
// `resize(request)` sends the command for one step, which fills in `response`. On success,
// `mapping` holds the new ring and `response` describes it.
template <typename Resize>
int replace_ring(Mapping &mapping, int command_fd, const rove_queue_resp &response, Resize resize)
{
	const auto step = [&](rove_resize_step which) { return resize({which, 0}); };
	Mapping next;

	if (const int error = step(ROVE_RESIZE_PREPARE))
		return error;

	int error = next.map(command_fd, response.mapping);

	if (!error)
		error = step(ROVE_RESIZE_MOVE);
	if (error)
		step(ROVE_RESIZE_CANCEL);
	else
		mapping.swap(next);
	return error;
}

} // namespace rove
