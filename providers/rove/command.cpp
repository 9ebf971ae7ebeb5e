// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "command.hpp"

#include <cerrno>

#include <rove/abi.h>

#include "libibverbs.hpp"
#include "refusals.hpp"

namespace rove
{
namespace
{

int call_cq_method(const ibv_cq &cq, uint16_t which)
{
	Method method{UVERBS_OBJECT_CQ, which};

	method.add_handle(ROVE_ATTR_CQ, cq.handle);
	return method.call(cq.context);
}

} // namespace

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

	const int error = method.call(context);

	if (error)
		explain_command(context, opcode, core_in, error);
	return error;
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

int ring_doorbell(const ibv_srq &srq)
{
	Method method{UVERBS_OBJECT_SRQ, ROVE_METHOD_SRQ_DOORBELL};

	method.add_handle(ROVE_ATTR_SRQ, srq.handle);
	return method.call(srq.context);
}

int busy_poll(const ibv_cq &cq)
{
	return call_cq_method(cq, ROVE_METHOD_CQ_BUSY_POLL);
}

int notify_held(const ibv_cq &cq)
{
	return call_cq_method(cq, ROVE_METHOD_CQ_NOTIFY);
}

} // namespace rove
