// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "completion_queue.hpp"

#include <algorithm>

namespace rove
{
namespace
{

void cqe_to_wc(const rove_cqe &cqe, ibv_wc &wc)
{
	wc = {};
	wc.wr_id = cqe.wr_id;
	wc.status = static_cast<ibv_wc_status>(cqe.status);
	wc.opcode = static_cast<ibv_wc_opcode>(cqe.opcode);
	wc.vendor_err = cqe.reason;
	wc.byte_len = cqe.byte_len;
	wc.imm_data = cqe.imm_data;
	wc.qp_num = cqe.qpn;
	wc.src_qp = cqe.src_qpn;
	wc.wc_flags = wc_flags_of(cqe);
	wc.sl = service_level_of(cqe);
}

void free_wqe_slots(const rove_cqe &cqe)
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

// RoCE has no service level. mlx5 reports the type of IP header in that field instead, and UCX
// releases of 2021 to 2024 drop an IPv4 datagram unless they find mlx5's value there.
uint8_t service_level_of(const rove_cqe &cqe)
{
	return cqe.flags & ROVE_CQE_IPV4 ? 2 : 0;
}

// Counts the polls in a row that find the CQ empty while the kernel has work to offer.
void CompletionQueue::note_poll(bool is_spinning)
{
	const uint32_t before = empty_polls_.load(std::memory_order_relaxed);

	empty_polls_.store(is_spinning ? std::min(before + 1, spinning) : 0,
			   std::memory_order_relaxed);
}

int CompletionQueue::pop_cqe(rove_cqe &cqe)
{
	// Read the flags before the tail. The kernel publishes its last completion before it sets
	// an error flag, so all completions are returned before the error is.
	const uint32_t flags = ring_.flags();
	const uint32_t head = ring_.head().load(std::memory_order_relaxed);
	// The acquire pairs with the kernel's release of the tail in rove_ring_publish().
	const bool is_empty = head == ring_.tail().load(std::memory_order_acquire);

	note_poll(is_empty && ring_.wants_busy_poll());
	if (is_empty) {
		if (flags & ROVE_RING_DEAD)
			return EIO;
		return flags & ROVE_RING_OVERRUN ? EOVERFLOW : ENOENT;
	}

	cqe = ring_.slot<rove_cqe>(head);
	// The release pairs with the kernel's acquire in rove_ring_head(). The CQ slot is freed
	// before the WQE slots: another thread may post to those at once, and its completion must
	// find room in the CQ.
	ring_.head().store(head + 1, std::memory_order_release);
	if (!(cqe.flags & ROVE_CQE_SRQ))
		free_wqe_slots(cqe);
	return 0;
}

int CompletionQueue::poll(int max, ibv_wc *wcs)
{
	const std::lock_guard guard{lock_};
	int count = 0;

	for (; count < max; count++) {
		rove_cqe cqe;

		if (const int error = pop_cqe(cqe))
			return count || error == ENOENT ? count : -error;
		cqe_to_wc(cqe, wcs[count]);
	}
	return count;
}

int CompletionQueue::arm(bool solicited_only)
{
	const std::lock_guard guard{lock_};

	note_poll(false);
	ring_.arm().fetch_or(solicited_only ? ROVE_ARM_SOLICITED : ROVE_ARM_NEXT,
			     std::memory_order_relaxed);
	// Pairs with the kernel's full barrier between publishing a completion and reading `arm`.
	// Either the kernel sees the CQ armed, or our next poll sees the completion.
	std::atomic_thread_fence(std::memory_order_seq_cst);
	return ring_.flags() & ROVE_RING_DEAD ? EIO : 0;
}

void CompletionQueue::purge(const WorkQueues &queues)
{
	const std::lock_guard guard{lock_};
	const uint32_t head = ring_.head().load(std::memory_order_relaxed);
	uint32_t kept = ring_.tail().load(std::memory_order_acquire);

	// Only the kernel may write the tail, so close the gaps by moving the remaining completions
	// towards the tail and advancing the head.
	for (uint32_t index = kept; index != head; index--) {
		const rove_cqe cqe = ring_.slot<rove_cqe>(index - 1);

		if (cqe.qp_cookie != queues.cookie())
			ring_.slot<rove_cqe>(--kept) = cqe;
	}
	ring_.head().store(kept, std::memory_order_release);
}

} // namespace rove
