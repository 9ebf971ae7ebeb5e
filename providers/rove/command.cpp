// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "command.hpp"

#include <array>
#include <cerrno>
#include <cstring>

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <rove/abi.h>
#include <sys/ioctl.h>

#include "libibverbs.hpp"

namespace rove
{
namespace
{

// One ioctl: a header, and then its attributes.
template <size_t max_attributes> class Method
{
public:
	Method(uint16_t object, uint16_t method) : object_{object}, method_{method} {}

	void add_value(uint16_t id, uint64_t value, size_t size)
	{
		ib_uverbs_attr attribute{};

		attribute.attr_id = id;
		attribute.len = size;
		attribute.flags = UVERBS_ATTR_F_MANDATORY;
		attribute.data = value;
		std::memcpy(&buffer_[length()], &attribute, sizeof(attribute));
		attributes_++;
	}

	// The kernel expects a short input in place of its pointer.
	void add(uint16_t id, Input input)
	{
		uint64_t value = 0;

		if (!input.size)
			return;
		if (input.size <= sizeof(value))
			std::memcpy(&value, input.data, input.size);
		else
			value = reinterpret_cast<uintptr_t>(input.data);
		add_value(id, value, input.size);
	}

	void add(uint16_t id, Output output)
	{
		if (output.size)
			add_value(id, reinterpret_cast<uintptr_t>(output.data), output.size);
	}

	int call(const ibv_context *context)
	{
		ib_uverbs_ioctl_hdr header{};

		header.length = length();
		header.object_id = object_;
		header.method_id = method_;
		header.num_attrs = attributes_;
		header.driver_id = ROVE_DRIVER_ID;
		std::memcpy(buffer_.data(), &header, sizeof(header));
		return ioctl(context->cmd_fd, RDMA_VERBS_IOCTL, buffer_.data()) ? errno : 0;
	}

private:
	static constexpr size_t length_with(size_t attributes)
	{
		return sizeof(ib_uverbs_ioctl_hdr) + attributes * sizeof(ib_uverbs_attr);
	}

	[[nodiscard]] size_t length() const { return length_with(attributes_); }

	alignas(uint64_t) std::array<std::byte, length_with(max_attributes)> buffer_{};
	uint16_t object_;
	uint16_t method_;
	uint16_t attributes_ = 0;
};

} // namespace

// By ioctl and not by write(), which the kernel refuses once the process changes its credentials.
int command(const ibv_context *context, uint32_t opcode, Input core_in, Output core_out,
	    Input driver_in, Output driver_out)
{
	Method<5> method{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE};

	method.add_value(UVERBS_ATTR_WRITE_CMD, opcode, sizeof(uint64_t));
	method.add(UVERBS_ATTR_CORE_IN, core_in);
	method.add(UVERBS_ATTR_CORE_OUT, core_out);
	method.add(UVERBS_ATTR_UHW_IN, driver_in);
	method.add(UVERBS_ATTR_UHW_OUT, driver_out);
	return method.call(context);
}

int destroy_command(const ibv_context *context, uint32_t opcode, Input core_in, Output core_out)
{
	const int error = command(context, opcode, core_in, core_out);

	return error == EIO && libibverbs::verbs_allow_disassociate_destroy ? 0 : error;
}

int ring_doorbell(const ibv_qp &qp)
{
	Method<1> method{UVERBS_OBJECT_QP, ROVE_METHOD_QP_DOORBELL};

	method.add_value(ROVE_ATTR_DOORBELL_QP, qp.handle, 0);
	return method.call(qp.context);
}

} // namespace rove
