// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "completion_queue.hpp"

#include <algorithm>
#include <utility>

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

// An XRC target has no work queues, and its completions have no cookie.
WorkQueue *queue_of(const rove_cqe &cqe)
{
	auto *queues = reinterpret_cast<WorkQueues *>(static_cast<uintptr_t>(cqe.qp_cookie));

	if (!queues)
		return nullptr;
	return cqe.opcode & IBV_WC_RECV ? &queues->recv : &queues->send;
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

// Frees the slots before `head`, and any discarded completions that would then be the oldest.
void CompletionQueue::consume_up_to(uint32_t head)
{
	for (; discarded_ && ring_.slot<rove_cqe>(head).is_discarded; head++)
		discarded_--;
	// The release pairs with the kernel's acquire in rove_ring_head().
	ring_.head().store(head, std::memory_order_release);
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
	linked_ += linked_ == head;
	// The CQ slot is freed before the WQE slots: another thread may post to those at once, and
	// its completion must find room in the CQ.
	consume_up_to(head + 1);
	if (!(cqe.flags & ROVE_CQE_SRQ))
		queue_of(cqe)->free_through(cqe.wqe_index);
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

CompletionQueue::Armed CompletionQueue::arm(bool solicited_only)
{
	const std::lock_guard guard{lock_};

	note_poll(false);
	ring_.arm().fetch_or(solicited_only ? ROVE_ARM_SOLICITED : ROVE_ARM_NEXT,
			     std::memory_order_relaxed);
	// Pairs with the kernel's full barrier between publishing a completion and reading `arm`.
	// Either the kernel sees the CQ armed, or our next poll sees the completion.
	std::atomic_thread_fence(std::memory_order_seq_cst);
	if (ring_.flags() & ROVE_RING_DEAD)
		return {EIO, false};
	return {0, ring_.head().load(std::memory_order_relaxed) !=
			   ring_.tail().load(std::memory_order_relaxed)};
}

// Chains each work queue's completions, newest first, so that purge() need look at no others.
// Each completion is linked once, however many QPs are then destroyed.
void CompletionQueue::link_new_completions(uint32_t head, uint32_t tail)
{
	// A forked child may have polled the ring.
	if (linked_ - head > tail - head)
		linked_ = head;
	for (; linked_ != tail; linked_++) {
		auto &cqe = ring_.slot<rove_cqe>(linked_);

		if (WorkQueue *queue = queue_of(cqe))
			cqe.earlier = std::exchange(queue->newest_completion(), linked_);
	}
}

// Closing the gaps at each purge would make it quadratic to destroy all the QPs of a large CQ. So a
// purge only marks completions as discarded. They keep their slots until they are a large part of
// the CQ's contents, or the CQ runs short of free slots.
void CompletionQueue::purge(WorkQueue &queue)
{
	const std::lock_guard guard{lock_};
	const uint32_t head = ring_.head().load(std::memory_order_relaxed);
	const uint32_t held = ring_.tail().load(std::memory_order_acquire) - head;

	link_new_completions(head, head + held);
	// The chain ends at an index that has been polled, and may since have come round again.
	for (uint32_t index = queue.newest_completion(); index - head < held;) {
		auto &cqe = ring_.slot<rove_cqe>(index);

		if (cqe.is_discarded || queue_of(cqe) != &queue)
			break;
		cqe.is_discarded = true;
		discarded_++;
		index = cqe.earlier;
	}
	consume_up_to(head);
	if (held <= cheap_to_move + moves_per_slot * discarded_ || held + discarded_ > capacity_)
		compact();
}

void CompletionQueue::compact()
{
	const uint32_t head = ring_.head().load(std::memory_order_relaxed);
	uint32_t kept = ring_.tail().load(std::memory_order_acquire);

	if (!discarded_)
		return;
	// Only the kernel may write the tail, so close the gaps by moving the remaining completions
	// towards the tail and advancing the head.
	for (uint32_t index = kept; index != head; index--) {
		const rove_cqe cqe = ring_.slot<rove_cqe>(index - 1);

		if (!cqe.is_discarded)
			ring_.slot<rove_cqe>(--kept) = cqe;
	}
	discarded_ = 0;
	linked_ = kept;
	consume_up_to(kept);
}

} // namespace rove
