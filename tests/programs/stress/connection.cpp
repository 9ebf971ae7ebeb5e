// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "connection.hpp"

#include <algorithm>
#include <cstring>

#include <unistd.h>

namespace
{

using namespace std::chrono_literals;

// The memory of each end is one word for atomics, and then a slot for each request under way.
constexpr size_t longest = 20000;
constexpr size_t margin = 8;
constexpr size_t slot_size = longest + 4 * margin;
constexpr uint8_t margin_byte = 0xa5;
constexpr size_t word = sizeof(uint64_t);
constexpr auto patience = 120s;

void fill(std::span<uint8_t> bytes, uint64_t value)
{
	for (size_t at = 0; at < bytes.size(); at += word) {
		value = value * 6364136223846793005 + 1442695040888963407;
		std::memcpy(&bytes[at], &value, std::min(word, bytes.size() - at));
	}
}

bool is_margin(const uint8_t *bytes)
{
	return std::all_of(bytes, bytes + margin, [](uint8_t byte) { return byte == margin_byte; });
}

} // namespace

Connection::Side::Side(const verbs::Device &device, bool shared)
    : memory{device, word + depth * slot_size}, cq{make_cq(device, 2 * queue_depth)},
      srq{shared ? make_srq(device) : nullptr}, qp{make_qp(device, IBV_QPT_RC, cq.get(), srq.get())}
{
}

// An odd seed gives the responder a shared queue.
Connection::Connection(const verbs::Device &requester, const verbs::Device &responder,
		       uint64_t seed, uint8_t timeout)
    : random_{seed}, local_{requester, false}, remote_{responder, seed % 2 != 0}
{
	const uint32_t psn = 0xffffff - random_.below(1000);
	const ibv_mtu mtu = std::min(requester.mtu, responder.mtu);

	bring_up(requester, local_.qp.get(),
		 {responder.gid, remote_.qp->qp_num, psn, mtu, timeout});
	bring_up(responder, remote_.qp.get(),
		 {requester.gid, local_.qp->qp_num, psn, mtu, timeout});
}

std::span<uint8_t> Connection::source(const Operation &operation) const
{
	const Side &side = operation.opcode == IBV_WR_RDMA_READ ? remote_ : local_;

	return side.memory.bytes.subspan(operation.offset, operation.length);
}

std::span<uint8_t> Connection::sink(const Operation &operation) const
{
	const bool fetches = operation.opcode == IBV_WR_RDMA_READ ||
			     operation.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;

	return (fetches ? local_ : remote_)
		.memory.bytes.subspan(operation.offset, operation.length);
}

void Connection::post_one()
{
	const auto opcode =
		random_.among({IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_SEND,
			       IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD});
	const bool adds = opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
	const size_t offset = word + posted_ % depth * slot_size + margin + random_.below(margin);
	const size_t length = adds ? word : 1 + random_.below(random_.among({word, longest}));
	Operation operation{posted_++, opcode, offset, length, sum_};
	ibv_sge local = local_.memory.sge(offset, length);
	ibv_send_wr wr =
		verbs::make_request(opcode, local, remote_.memory.target(adds ? 0 : offset));

	fill(source(operation), random_.any());
	std::memset(sink(operation).data() - margin, margin_byte, length + 2 * margin);
	sum_ += adds;
	wr.wr_id = operation.id;
	wr.imm_data = operation.id;
	operation.awaits_receive = opcode == IBV_WR_SEND || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;

	if (operation.awaits_receive &&
	    !is_posted(
		    post_receive(remote_.qp.get(), wr.wr_id, remote_.memory.sge(offset, length))))
		return;
	// A device that is going may refuse the doorbell and yet complete the request.
	operations_.push_back(operation);
	is_posted(post(local_.qp.get(), wr));
}

// Only a device that has gone may refuse.
bool Connection::is_posted(int error)
{
	if (error == EIO)
		fail();
	else
		verbs::check(error, "posting");
	return !error;
}

void Connection::post_more()
{
	if (is_idle())
		last_progress_ = std::chrono::steady_clock::now();
	while (!failed_ && !maimed_ && operations_.size() < depth)
		post_one();
}

void Connection::fail()
{
	if (failed_)
		return;
	failed_ = true;
	// The responder is left alone, so that the requester must find out for itself.
	if (local_.qp && !maimed_)
		change_state(local_.qp.get(), IBV_QPS_ERR);
}

void Connection::on_send(const ibv_wc &wc)
{
	const auto oldest = std::ranges::find(operations_, false, &Operation::completed);

	require(oldest != operations_.end() && oldest->id == wc.wr_id,
		"a request completed twice, or out of turn");
	oldest->completed = true;
	if (wc.status != IBV_WC_SUCCESS)
		fail();
}

void Connection::on_receive(const ibv_wc &wc)
{
	const auto oldest = std::ranges::find(operations_, true, &Operation::awaits_receive);

	if (wc.status != IBV_WC_SUCCESS)
		fail();
	if (failed_)
		return;
	require(oldest != operations_.end() && oldest->id == wc.wr_id,
		"a receive completed twice, or out of turn");
	require(wc.byte_len == oldest->length, "a receive has the wrong length");
	require(oldest->opcode == IBV_WR_SEND || wc.imm_data == static_cast<uint32_t>(oldest->id),
		"a receive has the wrong immediate");
	oldest->awaits_receive = false;
}

void Connection::verify(const Operation &operation)
{
	const auto got = sink(operation);
	const void *expected = operation.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ?
				       static_cast<const void *>(&operation.expected_sum) :
				       source(operation).data();

	require(!std::memcmp(got.data(), expected, got.size()), "a message has the wrong bytes");
	require(is_margin(got.data() - margin) && is_margin(got.data() + got.size()),
		"a message changed its neighbours");
	verified_operations_++;
	verified_bytes_ += got.size();
}

bool Connection::poll(Side &side)
{
	std::array<ibv_wc, queue_depth> wcs;
	const int count = side.cq ? ibv_poll_cq(side.cq.get(), wcs.size(), wcs.data()) : 0;

	if (count == -EIO) {
		fail();
		if (&side == &local_)
			operations_.clear();
		return false;
	}
	verbs::check(count < 0 ? -count : 0, "ibv_poll_cq");
	require(side.qp || !count, "a destroyed QP has a completion");
	for (const ibv_wc &wc : std::span{wcs}.first(count))
		&side == &local_ ? on_send(wc) : on_receive(wc);
	return count > 0;
}

bool Connection::take_completions()
{
	const auto now = std::chrono::steady_clock::now();
	const bool received = poll(remote_);
	const bool progress = poll(local_) || received;

	for (; !is_idle() && operations_.front().completed; operations_.pop_front()) {
		if (failed_ || !remote_.qp)
			continue;
		if (operations_.front().awaits_receive)
			break;
		verify(operations_.front());
	}
	if (progress)
		last_progress_ = now;
	require(is_idle() || now - last_progress_ < patience, "a connection hangs");
	return progress;
}

void Connection::finish()
{
	while (!is_idle())
		if (!take_completions())
			usleep(1000);
	// Nothing may come late.
	take_completions();
	for (const Side *side : {&local_, &remote_})
		require(side->memory.mr ||
				std::ranges::equal(side->memory.bytes, side->at_deregistration),
			"memory changed after its deregistration");
}

void Connection::destroy(Victim victim)
{
	Side &side = victim == Victim::srq || random_.one_in(2) ? remote_ : local_;

	maimed_ = true;
	if (victim == Victim::mr) {
		verbs::check(ibv_dereg_mr(side.memory.mr.release()), "ibv_dereg_mr");
		side.at_deregistration.assign(side.memory.bytes.begin(), side.memory.bytes.end());
		return;
	}

	require(victim != Victim::cq || ibv_destroy_cq(side.cq.get()) == EBUSY,
		"a CQ was destroyed under its QP");
	require(victim != Victim::srq || ibv_destroy_srq(side.srq.get()) == EBUSY,
		"an SRQ was destroyed under its QP");
	verbs::check(ibv_destroy_qp(side.qp.release()), "ibv_destroy_qp");
	if (victim == Victim::cq)
		verbs::check(ibv_destroy_cq(side.cq.release()), "ibv_destroy_cq");
	if (victim == Victim::srq)
		verbs::check(ibv_destroy_srq(side.srq.release()), "ibv_destroy_srq");
	if (&side == &local_) {
		failed_ = true;
		operations_.clear();
	}
}
