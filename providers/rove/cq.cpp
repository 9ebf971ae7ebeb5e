// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "cq.hpp"

#include "command.hpp"
#include "domains.hpp"
#include "idle_poll.hpp"
#include "ledger.hpp"
#include "owned.hpp"
#include "verbs.hpp"

namespace rove
{
namespace
{

int destroy_kernel_cq(const ibv_cq &cq, ib_uverbs_destroy_cq_resp &response)
{
	ib_uverbs_destroy_cq request{};

	request.cq_handle = cq.handle;
	return destroy_command(cq.context, IB_USER_VERBS_CMD_DESTROY_CQ, Input{request},
			       Output{response});
}

constexpr uint64_t timestamp_fields =
	IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK;

int create_kernel_cq(Cq &cq, const ibv_cq_init_attr_ex &attr, bool ignores_overrun)
{
	ib_uverbs_ex_create_cq core_in{};
	ib_uverbs_ex_create_cq_resp core_out{};
	ib_uverbs_destroy_cq_resp no_events{};
	rove_queue_resp response{};

	core_in.user_handle = reinterpret_cast<uintptr_t>(&cq.verbs);
	core_in.cqe = attr.cqe;
	core_in.comp_vector = attr.comp_vector;
	core_in.comp_channel = attr.channel ? attr.channel->fd : -1;
	core_in.flags =
		attr.wc_flags & timestamp_fields ? IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION : 0;
	if (ignores_overrun)
		core_in.flags |= IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN;
	if (const int error = command(cq.verbs.context, extended(IB_USER_VERBS_EX_CMD_CREATE_CQ),
				      Input{core_in}, Output{core_out}, {}, Output{response}))
		return error;

	cq.verbs.handle = core_out.base.cq_handle;
	cq.verbs.cqe = static_cast<int>(core_out.base.cqe);

	if (const int error = cq.mapping.map(cq.verbs.context->cmd_fd, response.mapping)) {
		destroy_kernel_cq(cq.verbs, no_events);
		return error;
	}
	cq.queue.attach(cq.mapping.base(), response.ring, core_out.base.cqe);
	return 0;
}

ibv_cq_ex *create_cq_ex(ibv_context *context, ibv_cq_init_attr_ex *attr)
{
	const uint32_t flags = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0;
	ibv_pd *domain = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD ? attr->parent_domain : nullptr;

	if ((attr->comp_mask & ~(IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD)) ||
	    (flags & ~(IBV_CREATE_CQ_ATTR_SINGLE_THREADED | IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN)) ||
	    (attr->wc_flags & ~(IBV_WC_STANDARD_FLAGS | timestamp_fields)))
		return fail(EOPNOTSUPP);

	auto cq = make_owned<Cq>();

	if (!cq)
		return nullptr;
	cq->verbs.context = context;
	if (const int error =
		    create_kernel_cq(*cq, *attr, flags & IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN))
		return fail(error);
	if ((flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED) ||
	    (domain && is_single_threaded(domain))) {
		cq->queue.lock().disable();
		cq->batch_lock.disable();
	}
	enable_extended_polling(cq->extended);
	return &cq.release()->extended;
}

ibv_cq *create_cq(ibv_context *context, int entries, ibv_comp_channel *channel, int vector)
{
	ibv_cq_init_attr_ex attr{};

	attr.cqe = entries;
	attr.channel = channel;
	attr.comp_vector = vector;
	return ibv_cq_ex_to_cq(create_cq_ex(context, &attr));
}

int resize_cq(ibv_cq *verbs, int entries)
{
	Cq &cq = object_of<Cq>(verbs);
	const std::lock_guard guard{cq.queue.lock()};
	ib_uverbs_resize_cq core_in{};
	ib_uverbs_resize_cq_resp core_out{};
	rove_queue_resp response{};
	// These are made outside the lambda, because Clang cannot capture a structure that ends in
	// a flexible array.
	const Input input{core_in};
	const Output output{core_out};
	const auto resize = [&](const rove_resize_req &request) {
		return command(verbs->context, IB_USER_VERBS_CMD_RESIZE_CQ, input, output,
			       Input{request}, Output{response});
	};

	core_in.cq_handle = verbs->handle;
	core_in.cqe = entries;
	cq.queue.compact();
	if (const int error = replace_ring(cq.mapping, verbs->context->cmd_fd, response, resize))
		return error;
	verbs->cqe = static_cast<int>(core_out.cqe);
	cq.queue.attach(cq.mapping.base(), response.ring, core_out.cqe);
	return 0;
}

int modify_cq(ibv_cq *cq, ibv_modify_cq_attr *attr)
{
	const ib_uverbs_ex_modify_cq request{cq->handle,
					     attr->attr_mask,
					     {attr->moderate.cq_count, attr->moderate.cq_period},
					     0};

	return command(cq->context, extended(IB_USER_VERBS_EX_CMD_MODIFY_CQ), Input{request});
}

int destroy_cq(ibv_cq *cq)
{
	ib_uverbs_destroy_cq_resp reported{};

	if (const int error = destroy_kernel_cq(*cq, reported))
		return error;
	wait_for_event_acks(*cq, cq->comp_events_completed, reported.comp_events_reported);
	wait_for_event_acks(*cq, cq->async_events_completed, reported.async_events_reported);
	Release{}(&object_of<Cq>(cq));
	return 0;
}

int poll_cq(ibv_cq *cq, int max, ibv_wc *wcs)
{
	CompletionQueue &queue = object_of<Cq>(cq).queue;

	if (queue.should_busy_poll())
		busy_poll(*cq);

	const int count = queue.poll(max, wcs);

	after_poll(count != 0);
	return count;
}

int req_notify_cq(ibv_cq *cq, int solicited_only)
{
	if (ledger_count.load(std::memory_order_relaxed)) [[unlikely]]
		hesitate_to_arm();

	const CompletionQueue::Armed armed = object_of<Cq>(cq).queue.arm(solicited_only);

	return armed.holds_completions && cq->channel ? notify_held(*cq) : armed.error;
}

} // namespace

void add_cq_verbs(libibverbs::Operations &operations)
{
	operations.set(libibverbs::Op::create_cq, create_cq);
	operations.set(libibverbs::Op::create_cq_ex, create_cq_ex);
	operations.set(libibverbs::Op::resize_cq, resize_cq);
	operations.set(libibverbs::Op::modify_cq, modify_cq);
	operations.set(libibverbs::Op::destroy_cq, destroy_cq);
	operations.set(libibverbs::Op::poll_cq, poll_cq);
	operations.set(libibverbs::Op::req_notify_cq, req_notify_cq);
}

} // namespace rove
