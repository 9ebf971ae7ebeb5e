// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Posting lists of work requests.
#include "command.hpp"
#include "owned.hpp"
#include "qp.hpp"
#include "refusals.hpp"
#include "verbs.hpp"
#include "wqe.hpp"

namespace rove
{
namespace
{

template <typename Entry, typename Request, typename Encode>
int post_and_notify(ibv_qp &qp, WorkQueue &queue, Request *first, Request **bad,
		    const Encode &encode)
{
	Request *next = first;
	const WorkQueue::Posted posted = queue.post<Entry>(next, encode);

	// The doorbell fails only if the device has been removed. None of the requests will be
	// executed then, so the first is the bad one.
	if (const int error = posted.ring_doorbell ? ring_doorbell(qp) : 0) {
		*bad = first;
		return error;
	}
	if (posted.error) {
		*bad = next;
		explain_post(object_of<Qp>(&qp), next, posted.error);
	}
	return posted.error;
}

// `window_type` is the type of memory window that the caller may bind: type 1 for ibv_bind_mw(),
// and type 2 for ibv_post_send().
int post_send_list(ibv_qp *qp, ibv_send_wr *list, ibv_send_wr **bad, ibv_mw_type window_type)
{
	const ibv_qp_cap &capacity = object_of<Qp>(qp).capacity;
	const auto encode = [&](const ibv_send_wr &wr, rove_send_wqe &wqe, size_t room) {
		ibv_mw *window = wr.opcode == IBV_WR_BIND_MW ? wr.bind_mw.mw : nullptr;

		if (!may_send(*qp) || (window && window->type != window_type))
			return EINVAL;

		const int error = encode_send(wr, qp->qp_type, wqe, room);

		// A slot may have more room than the "strict" setting lets the QP use.
		if (!error && wqe.count > (wqe.flags & ROVE_SEND_INLINE ? capacity.max_inline_data :
									  capacity.max_send_sge))
			return EINVAL;
		if (!error && window)
			window->rkey = wqe.bind.key;
		return error;
	};

	return post_and_notify<rove_send_wqe>(*qp, object_of<Qp>(qp).queues.send, list, bad,
					      encode);
}

int post_send(ibv_qp *qp, ibv_send_wr *list, ibv_send_wr **bad)
{
	return post_send_list(qp, list, bad, IBV_MW_TYPE_2);
}

int bind_mw(ibv_qp *qp, ibv_mw *mw, ibv_mw_bind *bind)
{
	ibv_send_wr wr{};
	ibv_send_wr *bad = nullptr;

	if (bind->bind_info.mw_access_flags & IBV_ACCESS_ZERO_BASED)
		return EINVAL;
	wr.wr_id = bind->wr_id;
	wr.opcode = IBV_WR_BIND_MW;
	wr.send_flags = bind->send_flags;
	wr.bind_mw = {mw, ibv_inc_rkey(mw->rkey), bind->bind_info};
	return post_send_list(qp, &wr, &bad, IBV_MW_TYPE_1);
}

int post_recv(ibv_qp *qp, ibv_recv_wr *list, ibv_recv_wr **bad)
{
	const auto encode = [=](const ibv_recv_wr &wr, rove_recv_wqe &wqe, size_t room) {
		return qp->state == IBV_QPS_RESET ? EINVAL : encode_recv(wr, wqe, room);
	};

	return post_and_notify<rove_recv_wqe>(*qp, object_of<Qp>(qp).queues.recv, list, bad,
					      encode);
}

} // namespace

void add_post_verbs(libibverbs::Operations &operations)
{
	operations.set(libibverbs::Op::post_send, post_send);
	operations.set(libibverbs::Op::bind_mw, bind_mw);
	operations.set(libibverbs::Op::post_recv, post_recv);
}

} // namespace rove
