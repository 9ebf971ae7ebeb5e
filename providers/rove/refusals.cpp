// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "refusals.hpp"

#include <cstdarg>
#include <cstdio>
#include <cstring>

#include <arpa/inet.h>
#include <sys/resource.h>

#include "qp.hpp"

namespace rove
{
namespace
{

const char *verb_of(uint32_t opcode)
{
	switch (opcode & IB_USER_VERBS_CMD_COMMAND_MASK) {
	case IB_USER_VERBS_CMD_ALLOC_PD:
		return "ibv_alloc_pd()";
	case IB_USER_VERBS_CMD_DEALLOC_PD:
		return "ibv_dealloc_pd()";
	case IB_USER_VERBS_CMD_CREATE_AH:
		return "ibv_create_ah()";
	case IB_USER_VERBS_CMD_REREG_MR:
		return "ibv_rereg_mr()";
	case IB_USER_VERBS_CMD_DEREG_MR:
		return "ibv_dereg_mr()";
	case IB_USER_VERBS_CMD_ALLOC_MW:
		return "ibv_alloc_mw()";
	case IB_USER_VERBS_CMD_CREATE_CQ:
		return "ibv_create_cq()";
	case IB_USER_VERBS_CMD_RESIZE_CQ:
		return "ibv_resize_cq()";
	case IB_USER_VERBS_CMD_DESTROY_CQ:
		return "ibv_destroy_cq()";
	case IB_USER_VERBS_CMD_CREATE_QP:
		return "ibv_create_qp()";
	case IB_USER_VERBS_CMD_DESTROY_QP:
		return "ibv_destroy_qp()";
	case IB_USER_VERBS_CMD_ATTACH_MCAST:
		return "ibv_attach_mcast()";
	case IB_USER_VERBS_CMD_DETACH_MCAST:
		return "ibv_detach_mcast()";
	case IB_USER_VERBS_CMD_CREATE_SRQ:
	case IB_USER_VERBS_CMD_CREATE_XSRQ:
		return "ibv_create_srq()";
	case IB_USER_VERBS_CMD_MODIFY_SRQ:
		return "ibv_modify_srq()";
	case IB_USER_VERBS_CMD_DESTROY_SRQ:
		return "ibv_destroy_srq()";
	default:
		return "a verb";
	}
}

bool checks_limits(uint32_t opcode)
{
	opcode &= IB_USER_VERBS_CMD_COMMAND_MASK;
	return opcode == IB_USER_VERBS_CMD_CREATE_CQ || opcode == IB_USER_VERBS_CMD_CREATE_QP ||
	       opcode == IB_USER_VERBS_CMD_CREATE_SRQ || opcode == IB_USER_VERBS_CMD_CREATE_XSRQ;
}

const char *cause_of(int error)
{
	if (error == EBUSY)
		return "another object still uses it";
	if (error == ENOMEM)
		return "memory is short, or \"ulimit -l\" or a cgroup allows no more";
	return error == EFAULT ? "not all of that is mapped with those rights" :
				 std::strerror(error);
}

void explain_reg_mr(const ibv_context *context, const ib_uverbs_reg_mr &request, int error)
{
	constexpr uint32_t writes = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
	const bool lacks_local =
		(request.access_flags & writes) && !(request.access_flags & IBV_ACCESS_LOCAL_WRITE);

	report(context, ROVE_REPORT_VERB, 0, "ibv_reg_mr() of %#llx + %llu, access %#x: %s",
	       request.start, request.length, request.access_flags,
	       lacks_local ? "remote writes need IBV_ACCESS_LOCAL_WRITE too" : cause_of(error));
}

// Returns all zeros for an entry that is empty, or past the end of the GID table.
in6_addr read_gid(const ibv_context &context, unsigned index)
{
	std::array<char, IBV_SYSFS_PATH_MAX + 32> path{};
	std::array<char, INET6_ADDRSTRLEN> text{};
	in6_addr gid{};

	std::snprintf(path.data(), path.size(), "%s/ports/1/gids/%u", context.device->ibdev_path,
		      index);
	if (FILE *file = std::fopen(path.data(), "re")) {
		if (std::fscanf(file, "%45s", text.data()) == 1)
			inet_pton(AF_INET6, text.data(), &gid);
		std::fclose(file);
	}
	return gid;
}

// Programs post until the queue is full on purpose, so each QP says each thing once.
bool is_news(Qp &qp, unsigned bit)
{
	return !(qp.explained.fetch_or(1U << bit) >> bit & 1);
}

} // namespace

void report(const ibv_context *context, rove_report_kind kind, uint32_t qpn, const char *format,
	    ...)
{
	Method method{UVERBS_OBJECT_DEVICE, ROVE_METHOD_DEVICE_REPORT};
	rove_report message{kind, qpn, {}};
	const int saved = errno;
	va_list numbers;

	va_start(numbers, format);
	std::vsnprintf(message.text, sizeof(message.text), format, numbers);
	va_end(numbers);
	method.add(ROVE_ATTR_REPORT, Input{message});
	method.call(context);
	errno = saved;
}

// ibv_modify_qp() and the limits of queues have more precise reasons of their own.
void explain_command(const ibv_context *context, uint32_t opcode, Input request, int error)
{
	if (opcode == IB_USER_VERBS_CMD_MODIFY_QP || error == EIO || error == EOPNOTSUPP ||
	    (error == EINVAL && checks_limits(opcode)))
		return;
	if (opcode == IB_USER_VERBS_CMD_REG_MR)
		explain_reg_mr(context, *static_cast<const ib_uverbs_reg_mr *>(request.data),
			       error);
	else
		report(context, ROVE_REPORT_VERB, 0, "%s: %s", verb_of(opcode), cause_of(error));
}

void explain_path(ibv_context *context, uint32_t qpn, const ibv_ah_attr &path, int error)
{
	const char *verb = qpn ? "ibv_modify_qp()" : "ibv_create_ah()";
	const unsigned index = path.grh.sgid_index;
	std::array<char, INET6_ADDRSTRLEN> peer{};
	const in6_addr source = read_gid(*context, index);

	inet_ntop(AF_INET6, path.grh.dgid.raw, peer.data(), peer.size());
	if (path.port_num != 1)
		report(context, ROVE_REPORT_ATTR_RANGE, qpn,
		       "%s has ah_attr.port_num %u, and the only port is 1", verb, path.port_num);
	else if (!path.is_global)
		report(context, ROVE_REPORT_NO_GRH, qpn, "%s has is_global 0, and so only a LID",
		       verb);
	else if (IN6_IS_ADDR_UNSPECIFIED(&source))
		report(context, ROVE_REPORT_GID_INDEX, qpn, "%s has sgid_index %u, which is empty",
		       verb, index);
	else if (error == EPERM)
		report(context, ROVE_REPORT_GID_INDEX, qpn,
		       "%s has sgid_index %u, which is of another network namespace", verb, index);
	else if (IN6_IS_ADDR_V4MAPPED(&source) != IN6_IS_ADDR_V4MAPPED(path.grh.dgid.raw))
		report(context, ROVE_REPORT_GID_FAMILY, qpn,
		       "%s has dgid %s, and sgid_index %u is of the other IP version", verb,
		       peer.data(), index);
	else if (error == ETIMEDOUT || error == ENETUNREACH || error == EHOSTUNREACH ||
		 error == ENODATA || error == EADDRNOTAVAIL ||
		 !(path.grh.dgid.global.subnet_prefix | path.grh.dgid.global.interface_id))
		report(context, ROVE_REPORT_UNREACHABLE, qpn,
		       "%s finds no way to %s from sgid_index %u: %s", verb, peer.data(), index,
		       std::strerror(error));
}

void explain_port(const ibv_qp &qp, unsigned port)
{
	report(qp.context, ROVE_REPORT_ATTR_RANGE, qp.qp_num,
	       "ibv_modify_qp() has port_num %u, and the only port is 1", port);
}

void explain_post(Qp &qp, const ibv_send_wr *wr, int error)
{
	const ibv_qp &verbs = qp.base.verbs;
	const ibv_qp_cap &cap = qp.capacity;

	if (error == EIO || !is_news(qp, error == ENOMEM ? 0 : may_send(verbs) ? 1 : 2))
		return;
	if (error == ENOMEM)
		report(verbs.context, ROVE_REPORT_QUEUE_FULL, verbs.qp_num,
		       "the send queue is full, with %u requests", cap.max_send_wr);
	else if (!may_send(verbs))
		report(verbs.context, ROVE_REPORT_POST, verbs.qp_num,
		       "a send request has been posted before RTS");
	else if (wr)
		report(verbs.context, ROVE_REPORT_POST, verbs.qp_num,
		       "ibv_post_send() cannot take opcode %d with flags %#x and %d SGEs; "
		       "max_send_sge is %u, and max_inline_data %u",
		       wr->opcode, wr->send_flags, wr->num_sge, cap.max_send_sge,
		       cap.max_inline_data);
	else
		report(verbs.context, ROVE_REPORT_POST, verbs.qp_num,
		       "ibv_wr_complete() has a bad request; max_send_sge is %u, and "
		       "max_inline_data %u",
		       cap.max_send_sge, cap.max_inline_data);
}

void explain_post(Qp &qp, const ibv_recv_wr *wr, int error)
{
	const ibv_qp &verbs = qp.base.verbs;

	if (error == EIO || !is_news(qp, error == ENOMEM ? 3 : 4))
		return;
	if (error == ENOMEM)
		report(verbs.context, ROVE_REPORT_QUEUE_FULL, verbs.qp_num,
		       "the receive queue is full, with %u requests", qp.capacity.max_recv_wr);
	else if (verbs.state == IBV_QPS_RESET)
		report(verbs.context, ROVE_REPORT_POST, verbs.qp_num,
		       "a receive has been posted before INIT");
	else
		report(verbs.context, ROVE_REPORT_POST, verbs.qp_num,
		       "ibv_post_recv() has %d SGEs, and max_recv_sge is %u", wr->num_sge,
		       qp.capacity.max_recv_sge);
}

} // namespace rove
