// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "cq.hpp"

#include "command.hpp"
#include "owned.hpp"
#include "verbs.hpp"

namespace rove
{
namespace
{

int destroy_in_kernel(const ibv_cq &cq, ib_uverbs_destroy_cq_resp &response)
{
	ib_uverbs_destroy_cq request{};

	request.cq_handle = cq.handle;
	return destroy_command(cq.context, IB_USER_VERBS_CMD_DESTROY_CQ, Input{request},
			       Output{response});
}

ibv_cq *create_cq(ibv_context *context, int entries, ibv_comp_channel *channel, int vector)
{
	ib_uverbs_create_cq core_in{};
	ib_uverbs_create_cq_resp core_out{};
	rove_create_cq_resp response{};
	auto cq = make_owned<Cq>();

	if (!cq)
		return nullptr;
	core_in.user_handle = reinterpret_cast<uintptr_t>(&cq->verbs);
	core_in.cqe = entries;
	core_in.comp_vector = vector;
	core_in.comp_channel = channel ? channel->fd : -1;
	if (const int error = command(context, IB_USER_VERBS_CMD_CREATE_CQ, Input{core_in},
				      Output{core_out}, {}, Output{response}))
		return fail(error);

	cq->verbs.context = context;
	cq->verbs.handle = core_out.cq_handle;
	cq->verbs.cqe = static_cast<int>(core_out.cqe);
	if (const int error = cq->mapping.map(context->cmd_fd, response.mapping)) {
		ib_uverbs_destroy_cq_resp no_events{};

		destroy_in_kernel(cq->verbs, no_events);
		return fail(error);
	}
	cq->queue.attach(cq->mapping.base(), response.ring);
	return &cq.release()->verbs;
}

int destroy_cq(ibv_cq *cq)
{
	ib_uverbs_destroy_cq_resp reported{};

	if (const int error = destroy_in_kernel(*cq, reported))
		return error;
	await_acknowledgements(*cq, cq->comp_events_completed, reported.comp_events_reported);
	await_acknowledgements(*cq, cq->async_events_completed, reported.async_events_reported);
	Release{}(&object_of<Cq>(cq));
	return 0;
}

int poll_cq(ibv_cq *cq, int max, ibv_wc *wcs)
{
	return object_of<Cq>(cq).queue.poll(max, wcs);
}

int req_notify_cq(ibv_cq *cq, int solicited_only)
{
	return object_of<Cq>(cq).queue.arm(solicited_only);
}

} // namespace

void add_cq_verbs(libibverbs::Operations &operations)
{
	operations.set(libibverbs::Op::create_cq, create_cq);
	operations.set(libibverbs::Op::destroy_cq, destroy_cq);
	operations.set(libibverbs::Op::poll_cq, poll_cq);
	operations.set(libibverbs::Op::req_notify_cq, req_notify_cq);
}

} // namespace rove
