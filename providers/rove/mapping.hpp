// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Mapping the kernel's ring buffers into the process, and replacing one when a queue is resized.
#pragma once

#include <cstddef>

#include <rove/abi.h>

namespace rove
{

// Owns the mapping of a queue's ring buffers. It stays valid if the device is removed.
class Mapping
{
public:
	Mapping() = default;
	Mapping(const Mapping &) = delete;
	Mapping &operator=(const Mapping &) = delete;
	~Mapping();

	// Must not be called if something is mapped already. Returns 0 or an errno.
	int map(int command_fd, const rove_mapping &where);
	// Both must be mappings of the same file.
	void swap(Mapping &other) noexcept;

	[[nodiscard]] void *base() const { return base_; }

	// A mapping holds its file open, and with it every QP and MR of the context. So closing a
	// device unmaps the queues that the program has not destroyed.
	static void unmap_all(int command_fd);

private:
	void unmap();
	void unlink();

	void *base_ = nullptr;
	size_t length_ = 0;
	int command_fd_ = -1;
	// In the list of all the process's mappings.
	Mapping *next_ = nullptr;
	Mapping **link_ = nullptr;
};

// Resizes a CQ or an SRQ. The kernel prepares the next ring, we map it, and only then does the
// kernel move the entries to it, so a failure at any step leaves the queue as it was.
// `resize(request)` sends the command for one step, which fills in `response`. On success,
// `mapping` holds the new ring and `response` describes it.
template <typename Resize>
int replace_ring(Mapping &mapping, int command_fd, const rove_queue_resp &response, Resize resize)
{
	const auto step = [&](rove_resize_step which) { return resize({which}); };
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
