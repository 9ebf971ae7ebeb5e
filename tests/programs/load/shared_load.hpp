// SPDX-License-Identifier: GPL-2.0-only OR MIT
// One thread's connection, which shares its CQs or an SRQ with the other threads'. It makes SENDs,
// spins, and checks their status and length, but not their data.
#pragma once

#include <atomic>

#include "load.hpp"

enum class Shared { nothing, cq, srq };

struct SharedQueues {
	SharedQueues(const verbs::Device &requester, const verbs::Device &responder,
		     const Workload &work, size_t threads);

	verbs::Cq send_cq;
	verbs::Cq recv_cq;
	verbs::Handle<ibv_srq, ibv_destroy_srq> srq;
};

class alignas(64) SharedLoad
{
public:
	SharedLoad(const verbs::Device &requester, const verbs::Device &responder,
		   const Workload &work, Shared shared, const SharedQueues &queues);

	void run(uint64_t messages);
	void verify_buffers() const {}

private:
	void post_receive();
	void poll(const verbs::Cq &cq);

	Workload work_;
	ibv_srq *srq_; // or null
	verbs::Cq own_send_cq_;
	verbs::Cq own_recv_cq_;
	const verbs::Cq &send_cq_;
	const verbs::Cq &recv_cq_;
	verbs::Memory source_;
	verbs::Memory sink_;
	verbs::Qp requester_;
	verbs::Qp responder_;
	uint64_t posted_ = 0;
	// Whichever thread polls a completion counts it.
	std::atomic<uint64_t> sent_ = 0;
	std::atomic<uint64_t> received_ = 0;
};
