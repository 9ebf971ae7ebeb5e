// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "attributes.hpp"
#include "command.hpp"
#include "cq.hpp"
#include "owned.hpp"
#include "verbs.hpp"
#include "wqe.hpp"

namespace rove
{
namespace
{

struct Qp {
	libibverbs::Qp base{};
	WorkQueues queues;
	Mapping mapping;
};

// The later ones, such as IBV_QP_RATE_LIMIT, need the extended command.
constexpr int known_attributes = (IBV_QP_DEST_QPN << 1) - 1;

int destroy_in_kernel(const ibv_qp &qp, ib_uverbs_destroy_qp_resp &response)
{
	ib_uverbs_destroy_qp request{};

	request.qp_handle = qp.handle;
	return destroy_command(qp.context, IB_USER_VERBS_CMD_DESTROY_QP, Input{request},
			       Output{response});
}

int create_in_kernel(Qp &qp, ibv_qp_init_attr &attr, rove_create_qp_resp &response)
{
	ibv_qp &verbs = qp.base.verbs;
	ib_uverbs_create_qp core_in{};
	ib_uverbs_create_qp_resp core_out{};
	const rove_create_qp_req request{qp.queues.cookie()};

	core_in.user_handle = reinterpret_cast<uintptr_t>(&verbs);
	core_in.pd_handle = verbs.pd->handle;
	core_in.send_cq_handle = attr.send_cq->handle;
	core_in.recv_cq_handle = attr.recv_cq->handle;
	core_in.sq_sig_all = attr.sq_sig_all != 0;
	core_in.qp_type = attr.qp_type;
	copy_capacities(attr.cap, core_in);
	if (const int error = command(verbs.context, IB_USER_VERBS_CMD_CREATE_QP, Input{core_in},
				      Output{core_out}, Input{request}, Output{response}))
		return error;

	verbs.handle = core_out.qp_handle;
	verbs.qp_num = core_out.qpn;
	copy_capacities(core_out, attr.cap);
	return 0;
}

ibv_qp *create_qp(ibv_pd *pd, ibv_qp_init_attr *attr)
{
	if ((attr->qp_type != IBV_QPT_RC && attr->qp_type != IBV_QPT_UD) || attr->srq)
		return fail(EOPNOTSUPP);
	// A handle means nothing, or some other object, in another context.
	if (!attr->send_cq || attr->send_cq->context != pd->context || !attr->recv_cq ||
	    attr->recv_cq->context != pd->context)
		return fail(EINVAL);

	rove_create_qp_resp response{};
	auto qp = make_owned<Qp>();

	if (!qp)
		return nullptr;
	ibv_qp &verbs = qp->base.verbs;

	verbs.context = pd->context;
	verbs.qp_context = attr->qp_context;
	verbs.pd = pd;
	verbs.send_cq = attr->send_cq;
	verbs.recv_cq = attr->recv_cq;
	verbs.qp_type = attr->qp_type;
	verbs.state = IBV_QPS_RESET;
	pthread_mutex_init(&verbs.mutex, nullptr);
	pthread_cond_init(&verbs.cond, nullptr);

	if (const int error = create_in_kernel(*qp, *attr, response))
		return fail(error);
	if (const int error = qp->mapping.map(pd->context->cmd_fd, response.mapping)) {
		ib_uverbs_destroy_qp_resp no_events{};

		destroy_in_kernel(verbs, no_events);
		return fail(error);
	}
	qp->queues.send.attach(qp->mapping.base(), response.send_ring);
	qp->queues.recv.attach(qp->mapping.base(), response.recv_ring);
	return &qp.release()->base.verbs;
}

void forget_work(ibv_qp *qp)
{
	WorkQueues &queues = object_of<Qp>(qp).queues;

	object_of<Cq>(qp->send_cq).queue.purge(queues);
	if (qp->recv_cq != qp->send_cq)
		object_of<Cq>(qp->recv_cq).queue.purge(queues);
	queues.send.reset();
	queues.recv.reset();
}

int destroy_qp(ibv_qp *qp)
{
	ib_uverbs_destroy_qp_resp reported{};

	if (const int error = destroy_in_kernel(*qp, reported))
		return error;
	await_acknowledgements(*qp, qp->events_completed, reported.events_reported);
	forget_work(qp);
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
	if (const int error = command(qp->context, IB_USER_VERBS_CMD_MODIFY_QP, Input{request}))
		return error;

	if ((mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_RESET)
		forget_work(qp);
	return 0;
}

int query_qp(ibv_qp *qp, ibv_qp_attr *attr, int mask, ibv_qp_init_attr *init)
{
	ib_uverbs_query_qp request{};
	ib_uverbs_query_qp_resp response{};

	if (mask & ~known_attributes)
		return EOPNOTSUPP;
	request.qp_handle = qp->handle;
	request.attr_mask = mask;
	if (const int error = command(qp->context, IB_USER_VERBS_CMD_QUERY_QP, Input{request},
				      Output{response}))
		return error;

	from_kernel(response, *attr);
	*init = {
		.qp_context = qp->qp_context,
		.send_cq = qp->send_cq,
		.recv_cq = qp->recv_cq,
		.srq = nullptr,
		.cap = attr->cap,
		.qp_type = qp->qp_type,
		.sq_sig_all = response.sq_sig_all,
	};
	return 0;
}

template <typename Entry, typename Request, typename Encode>
int post(ibv_qp &qp, WorkQueue &queue, Request *first, Request **bad, const Encode &encode)
{
	Request *next = first;
	const WorkQueue::Posted posted = queue.post<Entry>(next, encode);

	// Only a device that has gone refuses the doorbell, and then nothing was sent.
	if (const int error = posted.ring_doorbell ? ring_doorbell(qp) : 0) {
		*bad = first;
		return error;
	}
	if (posted.error)
		*bad = next;
	return posted.error;
}

// qp->state may lag, but the kernel moves a QP only between states that allow posting.
int post_send(ibv_qp *qp, ibv_send_wr *list, ibv_send_wr **bad)
{
	return post<rove_send_wqe>(*qp, object_of<Qp>(qp).queues.send, list, bad,
				   [qp](const ibv_send_wr &wr, rove_send_wqe &wqe, size_t room) {
					   return qp->state < IBV_QPS_RTS ?
							  EINVAL :
							  encode_send(wr, qp->qp_type, wqe, room);
				   });
}

int post_recv(ibv_qp *qp, ibv_recv_wr *list, ibv_recv_wr **bad)
{
	return post<rove_recv_wqe>(*qp, object_of<Qp>(qp).queues.recv, list, bad,
				   [qp](const ibv_recv_wr &wr, rove_recv_wqe &wqe, size_t room) {
					   return qp->state == IBV_QPS_RESET ?
							  EINVAL :
							  encode_recv(wr, wqe, room);
				   });
}

} // namespace

void add_qp_verbs(libibverbs::Operations &operations)
{
	operations.set(libibverbs::Op::create_qp, create_qp);
	operations.set(libibverbs::Op::destroy_qp, destroy_qp);
	operations.set(libibverbs::Op::modify_qp, modify_qp);
	operations.set(libibverbs::Op::query_qp, query_qp);
	operations.set(libibverbs::Op::post_send, post_send);
	operations.set(libibverbs::Op::post_recv, post_recv);
}

} // namespace rove
