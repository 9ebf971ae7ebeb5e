// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "qp.hpp"

#include <cstring>

#include "attributes.hpp"
#include "command.hpp"
#include "cq.hpp"
#include "domains.hpp"
#include "ledger.hpp"
#include "owned.hpp"
#include "refusals.hpp"
#include "verbs.hpp"

namespace rove
{
namespace
{

// The attributes that the plain MODIFY_QP command carries. Later ones, such as IBV_QP_RATE_LIMIT,
// would need the extended command.
constexpr int known_attributes = (IBV_QP_DEST_QPN << 1) - 1;

std::atomic<uint32_t> qps_made;

int destroy_kernel_qp(const ibv_qp &qp, ib_uverbs_destroy_qp_resp &response)
{
	ib_uverbs_destroy_qp request{};

	request.qp_handle = qp.handle;
	return destroy_command(qp.context, IB_USER_VERBS_CMD_DESTROY_QP, Input{request},
			       Output{response});
}

Owned<Qp> make_qp(ibv_context *context, ibv_qp_type type, void *user_context)
{
	auto qp = make_owned<Qp>();

	if (qp) {
		qp->base.verbs.context = context;
		qp->base.verbs.qp_type = type;
		qp->base.verbs.qp_context = user_context;
		init_event_acks(qp->base.verbs);
	}
	return qp;
}

// An XRC target QP has no rings. For one, the kernel ignores `request` and does not fill in
// `response`.
int create_kernel_qp(Qp &qp, ibv_qp_init_attr_ex &attr, rove_create_qp_resp &response)
{
	ibv_qp &verbs = qp.base.verbs;
	ib_uverbs_create_qp core_in{};
	ib_uverbs_create_qp_resp core_out{};
	const rove_create_qp_req request{qp.queues.cookie(), qps_made++, 0};

	core_in.user_handle = reinterpret_cast<uintptr_t>(&verbs);
	core_in.pd_handle = verbs.pd ? verbs.pd->handle : object_of<Xrcd>(attr.xrcd).handle;
	core_in.send_cq_handle = verbs.send_cq ? verbs.send_cq->handle : 0;
	core_in.recv_cq_handle = verbs.recv_cq ? verbs.recv_cq->handle : 0;
	core_in.srq_handle = verbs.srq ? verbs.srq->handle : 0;
	core_in.is_srq = verbs.srq != nullptr;
	core_in.sq_sig_all = attr.sq_sig_all != 0;
	core_in.qp_type = attr.qp_type;
	copy_capacities(attr.cap, core_in);
	if (const int error = command(verbs.context, IB_USER_VERBS_CMD_CREATE_QP, Input{core_in},
				      Output{core_out}, Input{request}, Output{response}))
		return error;

	verbs.handle = core_out.qp_handle;
	verbs.qp_num = core_out.qpn;
	copy_capacities(core_out, attr.cap);
	qp.capacity = attr.cap;
	return 0;
}

int map_rings(Qp &qp, const rove_create_qp_resp &response)
{
	const ibv_qp &verbs = qp.base.verbs;

	if (const int error = qp.mapping.map(verbs.context->cmd_fd, response.mapping)) {
		ib_uverbs_destroy_qp_resp no_events{};

		destroy_kernel_qp(verbs, no_events);
		return error;
	}
	qp.queues.send.attach(qp.mapping.base(), response.send_ring, qp.capacity.max_send_wr);
	if (verbs.recv_cq && !verbs.srq)
		qp.queues.recv.attach(qp.mapping.base(), response.recv_ring,
				      qp.capacity.max_recv_wr);
	if (is_single_threaded(verbs.pd)) {
		qp.queues.send.lock().disable();
		qp.queues.recv.lock().disable();
	}
	return 0;
}

bool is_supported_qp(const ibv_qp_init_attr_ex &attr)
{
	constexpr uint32_t known = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD |
				   IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	const uint64_t operations = supported_send_ops(attr.qp_type);

	return !(attr.comp_mask & ~known) && (operations || attr.qp_type == IBV_QPT_XRC_RECV) &&
	       !((attr.comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) && attr.create_flags) &&
	       !((attr.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) &&
		 (attr.send_ops_flags & ~operations));
}

// Sets the PD, CQs and SRQ that this type of QP uses. Returns false if one is missing or belongs to
// another context, as its handle would name a different object in this one.
bool set_qp_objects(const ibv_qp_init_attr_ex &attr, ibv_qp &qp)
{
	const auto is_in_context = [&qp](const auto *object) {
		return object && object->context == qp.context;
	};

	if (qp.qp_type == IBV_QPT_XRC_RECV)
		return (attr.comp_mask & IBV_QP_INIT_ATTR_XRCD) && is_in_context(attr.xrcd);
	if (!(attr.comp_mask & IBV_QP_INIT_ATTR_PD) || !is_in_context(attr.pd) ||
	    !is_in_context(attr.send_cq))
		return false;
	qp.pd = attr.pd;
	qp.send_cq = attr.send_cq;
	if (qp.qp_type == IBV_QPT_XRC_SEND)
		return true;
	qp.recv_cq = attr.recv_cq;
	qp.srq = attr.srq;
	return is_in_context(qp.recv_cq) && (!qp.srq || is_in_context(qp.srq));
}

ibv_qp *create_qp_ex(ibv_context *context, ibv_qp_init_attr_ex *attr)
{
	if (!is_supported_qp(*attr))
		return fail(EOPNOTSUPP);

	rove_create_qp_resp response{};
	auto qp = make_qp(context, attr->qp_type, attr->qp_context);

	if (!qp)
		return nullptr;
	if (!set_qp_objects(*attr, qp->base.verbs))
		return fail(EINVAL);
	if (const int error = create_kernel_qp(*qp, *attr, response))
		return fail(error);
	if (const int error = qp->base.verbs.pd ? map_rings(*qp, response) : 0)
		return fail(error);
	open_ledger(qp->queues.send,
		    attr->sq_sig_all ? QueueKind::send_all_signalled : QueueKind::send, context,
		    qp->base.verbs.qp_num);
	open_ledger(qp->queues.recv, QueueKind::receive, context, qp->base.verbs.qp_num);
	if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		enable_extended_posting(*qp);
	return &qp.release()->base.verbs;
}

ibv_qp *create_qp(ibv_pd *pd, ibv_qp_init_attr *attr)
{
	ibv_qp_init_attr_ex all{};

	// The extended structure begins with the fields of the plain one. Copy only up to
	// comp_mask, which lies where the plain one has trailing padding.
	std::memcpy(&all, attr, offsetof(ibv_qp_init_attr_ex, comp_mask));
	all.comp_mask = IBV_QP_INIT_ATTR_PD;
	all.pd = pd;

	ibv_qp *qp = create_qp_ex(pd->context, &all);

	attr->cap = all.cap;
	return qp;
}

ibv_qp *open_qp(ibv_context *context, ibv_qp_open_attr *attr)
{
	constexpr uint32_t needed =
		IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE;

	if (attr->comp_mask & ~(needed | IBV_QP_OPEN_ATTR_CONTEXT))
		return fail(EOPNOTSUPP);
	if ((attr->comp_mask & needed) != needed || !attr->xrcd)
		return fail(EINVAL);

	ib_uverbs_open_qp request{};
	ib_uverbs_create_qp_resp response{};
	auto qp = make_qp(context, attr->qp_type,
			  attr->comp_mask & IBV_QP_OPEN_ATTR_CONTEXT ? attr->qp_context : nullptr);

	if (!qp)
		return nullptr;
	request.user_handle = reinterpret_cast<uintptr_t>(&qp->base.verbs);
	request.pd_handle = object_of<Xrcd>(attr->xrcd).handle;
	request.qpn = attr->qp_num;
	request.qp_type = attr->qp_type;
	if (const int error =
		    command(context, IB_USER_VERBS_CMD_OPEN_QP, Input{request}, Output{response}))
		return fail(error);

	qp->base.verbs.handle = response.qp_handle;
	qp->base.verbs.qp_num = response.qpn;
	qp->base.verbs.state = IBV_QPS_UNKNOWN;
	return &qp.release()->base.verbs;
}

// Called after the kernel has reset or destroyed the QP. Its completions must leave the CQs,
// because polling one would write to the QP's work queues.
void discard_queued_work(ibv_qp *qp)
{
	WorkQueues &queues = object_of<Qp>(qp).queues;

	if (qp->send_cq)
		object_of<Cq>(qp->send_cq).queue.purge(queues.send);
	if (qp->recv_cq)
		object_of<Cq>(qp->recv_cq).queue.purge(queues.recv);
	queues.send.reset();
	queues.recv.reset();
}

// A CQ that is as deep as its queues must not overrun, and this QP may count on the slots of
// completions that have been discarded.
void make_room_in_cqs(ibv_qp *qp)
{
	for (ibv_cq *cq : {qp->send_cq, qp->recv_cq}) {
		if (!cq)
			continue;

		CompletionQueue &queue = object_of<Cq>(cq).queue;
		const std::lock_guard guard{queue.lock()};

		queue.compact();
	}
}

int destroy_qp(ibv_qp *qp)
{
	ib_uverbs_destroy_qp_resp reported{};

	if (const int error = destroy_kernel_qp(*qp, reported))
		return error;
	wait_for_event_acks(*qp, qp->events_completed, reported.events_reported);
	discard_queued_work(qp);
	close_ledger(object_of<Qp>(qp).queues.send);
	close_ledger(object_of<Qp>(qp).queues.recv);
	Release{}(&object_of<Qp>(qp));
	return 0;
}

int modify_qp(ibv_qp *qp, ibv_qp_attr *attr, int mask)
{
	ib_uverbs_modify_qp request{};

	if (mask & ~known_attributes)
		return EOPNOTSUPP;
	request.qp_handle = qp->handle;
	to_kernel(*attr, mask, request);
	if (const int error = command(qp->context, IB_USER_VERBS_CMD_MODIFY_QP, Input{request})) {
		if ((mask & IBV_QP_PORT) && attr->port_num != 1)
			explain_port(*qp, attr->port_num);
		else if (mask & IBV_QP_AV)
			explain_path(qp->context, qp->qp_num, attr->ah_attr, error);
		return error;
	}

	if ((mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_RESET)
		discard_queued_work(qp);
	else if ((mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_INIT)
		make_room_in_cqs(qp);
	return 0;
}

int query_qp(ibv_qp *qp, ibv_qp_attr *attr, int mask, ibv_qp_init_attr *init)
{
	ib_uverbs_query_qp request{};
	ib_uverbs_query_qp_resp response{};

	// The mask is only a hint and some programs set every bit, so unknown bits are dropped
	// instead of refused.
	request.qp_handle = qp->handle;
	request.attr_mask = mask & known_attributes;
	if (const int error = command(qp->context, IB_USER_VERBS_CMD_QUERY_QP, Input{request},
				      Output{response}))
		return error;

	from_kernel(response, *attr);
	if (mask & IBV_QP_RATE_LIMIT)
		attr->rate_limit = 0;
	*init = {
		.qp_context = qp->qp_context,
		.send_cq = qp->send_cq,
		.recv_cq = qp->recv_cq,
		.srq = qp->srq,
		.cap = attr->cap,
		.qp_type = qp->qp_type,
		.sq_sig_all = response.sq_sig_all,
	};
	return 0;
}

template <uint32_t opcode> int change_mcast_membership(ibv_qp *qp, const ibv_gid *gid, uint16_t lid)
{
	ib_uverbs_attach_mcast request{};

	std::memcpy(request.gid, gid->raw, sizeof(request.gid));
	request.qp_handle = qp->handle;
	request.mlid = lid;
	return opcode == IB_USER_VERBS_CMD_ATTACH_MCAST ?
		       command(qp->context, opcode, Input{request}) :
		       destroy_command(qp->context, opcode, Input{request});
}

} // namespace

void add_qp_verbs(libibverbs::Operations &operations)
{
	operations.set(libibverbs::Op::create_qp, create_qp);
	operations.set(libibverbs::Op::create_qp_ex, create_qp_ex);
	operations.set(libibverbs::Op::open_qp, open_qp);
	operations.set(libibverbs::Op::destroy_qp, destroy_qp);
	operations.set(libibverbs::Op::modify_qp, modify_qp);
	operations.set(libibverbs::Op::query_qp, query_qp);
	operations.set(libibverbs::Op::attach_mcast,
		       change_mcast_membership<IB_USER_VERBS_CMD_ATTACH_MCAST>);
	operations.set(libibverbs::Op::detach_mcast,
		       change_mcast_membership<IB_USER_VERBS_CMD_DETACH_MCAST>);
}

} // namespace rove
