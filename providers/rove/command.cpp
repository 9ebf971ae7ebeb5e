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

// The command is wrapped in an ioctl, because the kernel refuses write() on the command file once
// the process has changed its credentials.
int command(const ibv_context *context, uint32_t opcode, Input core_in, Output core_out,
	    Input driver_in, Output driver_out)
{
	Method method{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE};

	method.add_constant(UVERBS_ATTR_WRITE_CMD, opcode);
	method.add(UVERBS_ATTR_CORE_IN, core_in);
	method.add(UVERBS_ATTR_CORE_OUT, core_out);
	method.add(UVERBS_ATTR_UHW_IN, driver_in);
	method.add(UVERBS_ATTR_UHW_OUT, driver_out);
	return method.call(context);
}

int destroy_command(const ibv_context *context, uint32_t opcode, Input core_in, Output core_out)
{
	const int error = command(context, opcode, core_in, core_out);

	return error == EIO && libibverbs::may_destroy_after_removal() ? 0 : error;
}

int ring_doorbell(const ibv_qp &qp)
{
	Method method{UVERBS_OBJECT_QP, ROVE_METHOD_QP_DOORBELL};

	method.add_handle(ROVE_ATTR_DOORBELL_QP, qp.handle);
	return method.call(qp.context);
}

} // namespace rove
