// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <cerrno>
#include <cstddef>
#include <utility>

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

	~Mapping()
	{
		if (base_)
			munmap(base_, length_);
	}

	// For one that has no pages yet.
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

} // namespace rove
