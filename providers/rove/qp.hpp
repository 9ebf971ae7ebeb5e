// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "libibverbs.hpp"
#include "mapping.hpp"
#include "work_queue.hpp"

namespace rove
{

struct Qp {
	libibverbs::Qp base{};
	WorkQueues queues;
	Mapping mapping;
	ibv_qp_cap capacity{};
	std::atomic<unsigned> explained =
		0; // a bit for each kind of refusal that has been reported

	// From ibv_wr_start() to ibv_wr_complete(), under the send queue's lock.
	rove_send_wqe *current_wqe = nullptr;
	int batch_error = 0;
};

// qp.state is the last state that the program set or queried. The kernel may since have moved the
// QP on its own, but only to SQE or ERR, in which posting is allowed too.
inline bool may_send(const ibv_qp &qp)
{
	return qp.state >= IBV_QPS_RTS;
}

// The ibv_qp_create_send_ops_flags that a QP of this type can have.
uint64_t supported_send_ops(ibv_qp_type type);
// Sets the ibv_wr_*() family of functions.
void enable_extended_posting(Qp &qp);

} // namespace rove
