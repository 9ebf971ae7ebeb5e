// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "command.hpp"
#include "domains.hpp"
#include "ledger.hpp"
#include "mapping.hpp"
#include "owned.hpp"
#include "verbs.hpp"
#include "work_queue.hpp"
#include "wqe.hpp"

namespace rove
{
namespace
{

struct Srq {
	ibv_srq verbs{};
	WorkQueue queue{true};
	Mapping mapping;
	uint32_t number = 0; // the SRQ number of an XRC SRQ, and otherwise 0
};

int destroy_kernel_srq(const ibv_srq &srq, ib_uverbs_destroy_srq_resp &response)
{
	ib_uverbs_destroy_srq request{};

	request.srq_handle = srq.handle;
	return destroy_command(srq.context, IB_USER_VERBS_CMD_DESTROY_SRQ, Input{request},
			       Output{response});
}

int create_kernel_srq(Srq &srq, ibv_srq_init_attr_ex &init, bool xrc)
{
	ib_uverbs_create_xsrq core_in{};
	ib_uverbs_create_srq_resp core_out{};
	ib_uverbs_destroy_srq_resp no_events{};
	rove_queue_resp response{};

	core_in.user_handle = reinterpret_cast<uintptr_t>(&srq.verbs);
	core_in.srq_type = xrc ? IBV_SRQT_XRC : IBV_SRQT_BASIC;
	core_in.pd_handle = init.pd->handle;
	core_in.max_wr = init.attr.max_wr;
	core_in.max_sge = init.attr.max_sge;
	core_in.xrcd_handle = xrc ? object_of<Xrcd>(init.xrcd).handle : 0;
	core_in.cq_handle = xrc ? init.cq->handle : 0;
	if (const int error = command(srq.verbs.context, IB_USER_VERBS_CMD_CREATE_XSRQ,
				      Input{core_in}, Output{core_out}, {}, Output{response}))
		return error;

	srq.verbs.handle = core_out.srq_handle;
	srq.number = xrc ? core_out.srqn : 0;
	init.attr.max_wr = core_out.max_wr;
	init.attr.max_sge = core_out.max_sge;

	if (const int error = srq.mapping.map(srq.verbs.context->cmd_fd, response.mapping)) {
		destroy_kernel_srq(srq.verbs, no_events);
		return error;
	}
	srq.queue.attach(srq.mapping.base(), response.ring, core_out.max_wr);
	return 0;
}

ibv_srq *create_srq_ex(ibv_context *context, ibv_srq_init_attr_ex *init)
{
	constexpr uint32_t for_xrc = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
				     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
	const ibv_srq_type type =
		init->comp_mask & IBV_SRQ_INIT_ATTR_TYPE ? init->srq_type : IBV_SRQT_BASIC;
	const bool xrc = type == IBV_SRQT_XRC;

	if ((init->comp_mask & ~for_xrc) || (type != IBV_SRQT_BASIC && !xrc))
		return fail(EOPNOTSUPP);
	if (!(init->comp_mask & IBV_SRQ_INIT_ATTR_PD) || !init->pd ||
	    (xrc && (init->comp_mask != for_xrc || !init->xrcd || !init->cq)))
		return fail(EINVAL);

	auto srq = make_owned<Srq>();

	if (!srq)
		return nullptr;
	srq->verbs.context = context;
	srq->verbs.srq_context = init->srq_context;
	srq->verbs.pd = init->pd;
	init_event_acks(srq->verbs);
	if (const int error = create_kernel_srq(*srq, *init, xrc))
		return fail(error);
	if (is_single_threaded(init->pd))
		srq->queue.lock().disable();
	open_ledger(srq->queue, QueueKind::shared_receive, context, 0);
	return &srq.release()->verbs;
}

ibv_srq *create_srq(ibv_pd *pd, ibv_srq_init_attr *init)
{
	ibv_srq_init_attr_ex all{};

	all.attr = init->attr;
	all.comp_mask = IBV_SRQ_INIT_ATTR_PD;
	all.pd = pd;

	ibv_srq *srq = create_srq_ex(pd->context, &all);

	init->attr = all.attr;
	return srq;
}

int destroy_srq(ibv_srq *srq)
{
	ib_uverbs_destroy_srq_resp reported{};

	if (const int error = destroy_kernel_srq(*srq, reported))
		return error;
	wait_for_event_acks(*srq, srq->events_completed, reported.events_reported);
	close_ledger(object_of<Srq>(srq).queue);
	Release{}(&object_of<Srq>(srq));
	return 0;
}

int modify_srq(ibv_srq *verbs, ibv_srq_attr *attr, int mask)
{
	Srq &srq = object_of<Srq>(verbs);
	const std::lock_guard guard{srq.queue.lock()};
	ib_uverbs_modify_srq core_in{};
	rove_queue_resp response{};
	const Input input{core_in};
	const auto resize = [&](const rove_resize_req &request) {
		return command(verbs->context, IB_USER_VERBS_CMD_MODIFY_SRQ, input, {},
			       Input{request}, Output{response});
	};

	core_in.srq_handle = verbs->handle;
	core_in.attr_mask = mask;
	core_in.max_wr = attr->max_wr;
	core_in.srq_limit = attr->srq_limit;
	if (!(mask & IBV_SRQ_MAX_WR))
		return command(verbs->context, IB_USER_VERBS_CMD_MODIFY_SRQ, input);
	if (const int error = replace_ring(srq.mapping, verbs->context->cmd_fd, response, resize))
		return error;
	attr->max_wr = response.ring.depth;
	srq.queue.attach(srq.mapping.base(), response.ring);
	return 0;
}

int query_srq(ibv_srq *srq, ibv_srq_attr *attr)
{
	ib_uverbs_query_srq request{};
	ib_uverbs_query_srq_resp response{};

	request.srq_handle = srq->handle;
	if (const int error = command(srq->context, IB_USER_VERBS_CMD_QUERY_SRQ, Input{request},
				      Output{response}))
		return error;
	*attr = {response.max_wr, response.max_sge, response.srq_limit};
	return 0;
}

int get_srq_num(ibv_srq *srq, uint32_t *number)
{
	*number = object_of<Srq>(srq).number;
	return *number ? 0 : EOPNOTSUPP;
}

int post_srq_recv(ibv_srq *srq, ibv_recv_wr *list, ibv_recv_wr **bad)
{
	const WorkQueue::Posted posted =
		object_of<Srq>(srq).queue.post<rove_recv_wqe>(list, encode_recv);

	// Only a strict SRQ has a doorbell, and the requests are posted even if that fails.
	if (posted.ring_doorbell)
		ring_doorbell(*srq);
	if (posted.error)
		*bad = list;
	return posted.error;
}

} // namespace

void add_srq_verbs(libibverbs::Operations &operations)
{
	operations.set(libibverbs::Op::create_srq, create_srq);
	operations.set(libibverbs::Op::create_srq_ex, create_srq_ex);
	operations.set(libibverbs::Op::destroy_srq, destroy_srq);
	operations.set(libibverbs::Op::modify_srq, modify_srq);
	operations.set(libibverbs::Op::query_srq, query_srq);
	operations.set(libibverbs::Op::get_srq_num, get_srq_num);
	operations.set(libibverbs::Op::post_srq_recv, post_srq_recv);
}

} // namespace rove
