// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "completion_queue.hpp"

namespace rove
{
namespace
{

void decode(const rove_cqe &cqe, ibv_wc &wc)
{
	wc = {};
	wc.wr_id = cqe.wr_id;
	wc.status = static_cast<ibv_wc_status>(cqe.status);
	wc.opcode = static_cast<ibv_wc_opcode>(cqe.opcode);
	wc.byte_len = cqe.byte_len;
	wc.imm_data = cqe.imm_data;
	wc.qp_num = cqe.qpn;
	wc.src_qp = cqe.src_qpn;
	wc.wc_flags = wc_flags_of(cqe);
	wc.sl = service_level_of(cqe);
}

void free_slots(const rove_cqe &cqe)
{
	auto *queues = reinterpret_cast<WorkQueues *>(static_cast<uintptr_t>(cqe.qp_cookie));

	(cqe.opcode & IBV_WC_RECV ? queues->recv : queues->send).free_through(cqe.wqe_index);
}

} // namespace

unsigned wc_flags_of(const rove_cqe &cqe)
{
	return (cqe.flags & ROVE_CQE_GRH ? IBV_WC_GRH : 0) |
	       (cqe.flags & ROVE_CQE_IMM ? IBV_WC_WITH_IMM : 0) |
	       (cqe.flags & ROVE_CQE_INV ? IBV_WC_WITH_INV : 0);
}

// RoCE carries no service level. mlx5 puts the kind of IP header in its place, and UCX of 2021 to
// 2024 drops an IPv4 datagram unless it finds mlx5's value there.
uint8_t service_level_of(const rove_cqe &cqe)
{
	return cqe.flags & ROVE_CQE_IPV4 ? 2 : 0;
}

int CompletionQueue::take(rove_cqe &cqe)
{
	// The flags are read before the tail, so that an error never hides a completion.
	const uint32_t flags = ring_.flags();
	const uint32_t head = ring_.head().load(std::memory_order_relaxed);

	// Pairs with rove_ring_publish().
	if (head == ring_.tail().load(std::memory_order_acquire)) {
		if (flags & ROVE_RING_DEAD)
			return EIO;
		return flags & ROVE_RING_OVERRUN ? EOVERFLOW : ENOENT;
	}

	cqe = ring_.slot<rove_cqe>(head);
	// Pairs with rove_ring_head(). It comes first, as another thread may reuse a freed slot.
	ring_.head().store(head + 1, std::memory_order_release);
	if (!(cqe.flags & ROVE_CQE_SRQ))
		free_slots(cqe);
	return 0;
}

int CompletionQueue::poll(int max, ibv_wc *wcs)
{
	const std::lock_guard guard{lock_};
	int count = 0;

	for (; count < max; count++) {
		rove_cqe cqe;

		if (const int error = take(cqe))
			return count || error == ENOENT ? count : -error;
		decode(cqe, wcs[count]);
	}
	return count;
}

int CompletionQueue::arm(bool solicited_only)
{
	const std::lock_guard guard{lock_};

	ring_.arm().fetch_or(solicited_only ? ROVE_ARM_SOLICITED : ROVE_ARM_NEXT,
			     std::memory_order_relaxed);
	// Pairs with the kernel's notify(): it sees the arm, or our next poll sees its tail.
	std::atomic_thread_fence(std::memory_order_seq_cst);
	return ring_.flags() & ROVE_RING_DEAD ? EIO : 0;
}

void CompletionQueue::purge(const WorkQueues &queues)
{
	const std::lock_guard guard{lock_};
	const uint32_t head = ring_.head().load(std::memory_order_relaxed);
	uint32_t kept = ring_.tail().load(std::memory_order_acquire);

	// The others move up towards the tail, which is the kernel's.
	for (uint32_t index = kept; index != head; index--) {
		const rove_cqe cqe = ring_.slot<rove_cqe>(index - 1);

		if (cqe.qp_cookie != queues.cookie())
			ring_.slot<rove_cqe>(--kept) = cqe;
	}
	ring_.head().store(kept, std::memory_order_release);
}

} // namespace rove
