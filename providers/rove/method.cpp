// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "command.hpp"

#include <cerrno>
#include <cstring>

#include <rove/abi.h>
#include <sys/ioctl.h>

#include "libibverbs.hpp"

namespace rove
{

void Method::add(uint16_t id, uint64_t value, size_t size)
{
	ib_uverbs_attr attribute{};

	attribute.attr_id = id;
	attribute.len = size;
	attribute.flags = UVERBS_ATTR_F_MANDATORY;
	attribute.data = value;
	std::memcpy(&buffer_[length_], &attribute, sizeof(attribute));
	length_ += sizeof(attribute);
}

// An input of up to eight bytes goes in the attribute itself, and a longer one by pointer.
void Method::add(uint16_t id, Input input)
{
	uint64_t value = 0;

	if (!input.size)
		return;
	if (input.size <= sizeof(value))
		std::memcpy(&value, input.data, input.size);
	else
		value = reinterpret_cast<uintptr_t>(input.data);
	add(id, value, input.size);
}

void Method::add(uint16_t id, Output output)
{
	if (output.size)
		add(id, reinterpret_cast<uintptr_t>(output.data), output.size);
}

int Method::call(const ibv_context *context)
{
	ib_uverbs_ioctl_hdr header{};

	header.length = length_;
	header.object_id = object_;
	header.method_id = method_;
	header.num_attrs = (length_ - sizeof(header)) / sizeof(ib_uverbs_attr);
	header.driver_id = ROVE_DRIVER_ID;
	std::memcpy(buffer_.data(), &header, sizeof(header));
	return ioctl(context->cmd_fd, RDMA_VERBS_IOCTL, buffer_.data()) ? errno : 0;
}

uint32_t Method::new_handle() const
{
	ib_uverbs_attr attribute{};

	std::memcpy(&attribute, &buffer_[sizeof(ib_uverbs_ioctl_hdr)], sizeof(attribute));
	return attribute.data;
}

} // namespace rove
