// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <cerrno>
#include <cstddef>

#include <rove/abi.h>
#include <sys/mman.h>

namespace rove
{

// The pages of a queue's rings. They stay mapped if the device goes away.
class Mapping
{
public:
	Mapping() = default;
	Mapping(const Mapping &) = delete;
	Mapping &operator=(const Mapping &) = delete;

	~Mapping() { unmap(); }

	// Replaces the pages that it had, unless it fails.
	int map(int command_fd, const rove_mapping &where)
	{
		void *base = mmap(nullptr, where.length, PROT_READ | PROT_WRITE, MAP_SHARED,
				  command_fd, static_cast<off_t>(where.offset));

		if (base == MAP_FAILED)
			return errno;
		unmap();
		base_ = base;
		length_ = where.length;
		return 0;
	}

	[[nodiscard]] void *base() const { return base_; }

private:
	void unmap()
	{
		if (base_)
			munmap(base_, length_);
	}

	void *base_ = nullptr;
	size_t length_ = 0;
};

} // namespace rove
