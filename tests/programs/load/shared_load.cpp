// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "shared_load.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "marks.hpp"

SharedQueues::SharedQueues(const verbs::Device &requester, const verbs::Device &responder,
			   const Workload &work, size_t threads)
    : send_cq{requester, static_cast<int>(work.depth * threads)},
      recv_cq{responder, static_cast<int>(work.depth * threads)}
{
	ibv_srq_init_attr init{nullptr, {static_cast<uint32_t>(work.depth * threads), 1, 0}};

	srq.reset(verbs::checked(ibv_create_srq(responder.pd.get(), &init), "ibv_create_srq"));
}

SharedLoad::SharedLoad(const verbs::Device &requester, const verbs::Device &responder,
		       const Workload &work, Shared shared, const SharedQueues &queues)
    : work_{work}, srq_{shared == Shared::srq ? queues.srq.get() : nullptr},
      own_send_cq_{requester, static_cast<int>(work.depth)},
      own_recv_cq_{responder, static_cast<int>(work.depth)}, send_cq_{srq_ ? own_send_cq_ :
									     queues.send_cq},
      recv_cq_{srq_ ? own_recv_cq_ : queues.recv_cq}, source_{requester, work.size},
      sink_{responder, work.size}, requester_{requester, send_cq_, work.depth},
      responder_{responder, recv_cq_, [this](ibv_qp_init_attr_ex &init) {
			 init.srq = srq_;
			 init.cap.max_recv_wr = work_.depth;
		 }}
{
	verbs::connect(requester_, responder_, work.settings);
	for (uint32_t i = 0; i < work.depth; i++)
		post_receive();
}

void SharedLoad::post_receive()
{
	ibv_sge sge = sink_.sge(0, work_.size);
	ibv_recv_wr wr{reinterpret_cast<uintptr_t>(this), nullptr, &sge, 1};
	ibv_recv_wr *bad = nullptr;

	verbs::check(srq_ ? ibv_post_srq_recv(srq_, &wr, &bad) :
			    ibv_post_recv(responder_.qp.get(), &wr, &bad),
		     "posting a receive");
}

void SharedLoad::poll(const verbs::Cq &cq)
{
	std::array<ibv_wc, 32> wcs;
	const int count = ibv_poll_cq(cq.cq.get(), wcs.size(), wcs.data());

	verbs::check(count < 0 ? -count : 0, "ibv_poll_cq");
	for (const ibv_wc &wc : std::span{wcs}.first(count)) {
		// NOLINTNEXTLINE(performance-no-int-to-ptr): wr_id names the connection.
		SharedLoad &owner = srq_ ? *this : *reinterpret_cast<SharedLoad *>(wc.wr_id);
		const bool is_receive = wc.opcode & IBV_WC_RECV;

		if (wc.status != IBV_WC_SUCCESS || (is_receive && wc.byte_len != work_.size))
			throw std::runtime_error{"a message has failed, or has the wrong length"};
		if (is_receive)
			owner.post_receive();
		(is_receive ? owner.received_ : owner.sent_)++;
	}
}

void SharedLoad::run(uint64_t messages)
{
	const uint64_t goal = posted_ + messages;

	for (uint64_t done = 0; (done = std::min(sent_.load(), received_.load())) < goal;) {
		if (posted_ < goal && posted_ - done < work_.depth) {
			verbs::check(requester_.post_send(IBV_WR_SEND,
							  reinterpret_cast<uintptr_t>(this),
							  source_.sge(0, work_.size)),
				     "ibv_post_send");
			posted_++;
		}
		if (work_.takes_turns)
			end_turn();
		poll(recv_cq_);
		poll(send_cq_);
	}
}
