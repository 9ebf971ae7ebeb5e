// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "load.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

#include <poll.h>

#include "marks.hpp"

namespace
{

// A wr_id is a message's number above its QP's.
constexpr unsigned qp_bits = 20;
constexpr int patience_ms = 60'000;
constexpr size_t word = sizeof(uint64_t);

uint64_t make_id(uint32_t qp, uint64_t message)
{
	return message << qp_bits | qp;
}

[[noreturn]] void mismatch(const char *what, uint32_t qp, uint64_t message)
{
	throw std::runtime_error{"message " + std::to_string(message) + " on QP " +
				 std::to_string(qp) + " " + what};
}

} // namespace

void fill_distinctly(std::span<uint8_t> bytes, uint64_t seed)
{
	uint64_t value = (seed + 1) * 0x9e3779b97f4a7c15;

	for (size_t at = 0; at < bytes.size(); at += word) {
		std::memcpy(&bytes[at], &value, std::min(word, bytes.size() - at));
		value = value * 6364136223846793005 + 1442695040888963407;
	}
}

Load::Side::Side(const verbs::Device &device, const Workload &work)
    : memory{device, work.size * work.depth * work.qps, work.access},
      cq{device, static_cast<int>(work.depth * work.qps)}
{
}

Load::Load(const verbs::Device &requester, const verbs::Device &responder, const Workload &work)
    : work_{work}, local_{requester, work}, remote_{responder, work}, grh_{responder,
									   sizeof(ibv_grh)}
{
	const auto adjust = [&](ibv_qp_init_attr_ex &init) {
		init.qp_type = work.type;
		init.cap = {work.depth, work.depth, 1, work.type == IBV_QPT_UD ? 2U : 1U, 0};
	};

	if (work.opcode != IBV_WR_ATOMIC_FETCH_AND_ADD)
		fill_distinctly((work.opcode == IBV_WR_RDMA_READ ? remote_ : local_).memory.bytes,
				~0ULL << 1);

	for (uint32_t qp = 0; qp < work.qps; qp++) {
		connections_.push_back({verbs::Qp{requester, local_.cq, adjust},
					verbs::Qp{responder, remote_.cq, adjust}});
		work.connect(connections_.back().requester, connections_.back().responder,
			     work.settings);
		for (uint32_t slot = 0; work.opcode == IBV_WR_SEND && slot < work.depth; slot++)
			post_receive(qp, slot);
	}
}

size_t Load::offset_of(uint32_t qp, uint64_t message) const
{
	return (size_t{qp} * work_.depth + message % work_.depth) * work_.size;
}

std::span<uint8_t> Load::source(uint32_t qp, uint64_t message) const
{
	const Side &side = work_.opcode == IBV_WR_RDMA_READ ? remote_ : local_;

	return side.memory.bytes.subspan(offset_of(qp, message), work_.size);
}

std::span<uint8_t> Load::sink(uint32_t qp, uint64_t message) const
{
	const Side &side = work_.opcode == IBV_WR_RDMA_READ ? local_ : remote_;

	return side.memory.bytes.subspan(offset_of(qp, message), work_.size);
}

void Load::prepare(uint32_t qp, uint64_t message) const
{
	const auto bytes = source(qp, message);

	if (work_.check_every_byte || bytes.size() < 2 * word) {
		fill_distinctly(bytes, make_id(qp, message));
	} else {
		fill_distinctly(bytes.first(word), make_id(qp, message));
		fill_distinctly(bytes.last(word), ~make_id(qp, message));
	}
}

// The source stays as it is until the message is done at both ends.
void Load::verify(uint32_t qp, uint64_t message) const
{
	const auto sent = source(qp, message);
	const auto got = sink(qp, message);
	bool right = false;

	if (work_.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		right = !std::memcmp(sent.data(), &message, word);
	else if (work_.check_every_byte || sent.size() < 2 * word)
		right = std::ranges::equal(sent, got);
	else
		right = std::ranges::equal(sent.first(word), got.first(word)) &&
			std::ranges::equal(sent.last(word), got.last(word));
	if (!right)
		mismatch("has the wrong bytes", qp, message);
}

void Load::verify_buffers() const
{
	for (uint32_t qp = 0; qp < work_.qps; qp++) {
		if (work_.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
			if (std::memcmp(sink(qp, 0).data(), &goal_, word) != 0)
				mismatch("left the wrong sum", qp, goal_);
			continue;
		}
		for (uint64_t slot = 0; slot < std::min<uint64_t>(work_.depth, goal_); slot++)
			if (!std::ranges::equal(source(qp, slot), sink(qp, slot)))
				mismatch("left the wrong bytes", qp, slot);
	}
}

void Load::post_receive(uint32_t qp, uint64_t message) const
{
	std::array sges{grh_.sge(0, sizeof(ibv_grh)),
			remote_.memory.sge(offset_of(qp, message), work_.size)};
	const int count = work_.type == IBV_QPT_UD ? 2 : 1;
	ibv_recv_wr wr{make_id(qp, message), nullptr, &sges.at(2 - count), count};
	ibv_recv_wr *bad = nullptr;

	verbs::check(ibv_post_recv(connections_[qp].responder.qp.get(), &wr, &bad),
		     "ibv_post_recv");
}

void Load::post_requests(uint32_t qp)
{
	Connection &c = connections_[qp];
	const bool adds = work_.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
	const uint64_t done =
		work_.opcode == IBV_WR_SEND ? std::min(c.completed, c.received) : c.completed;

	for (; c.posted < goal_ && c.posted - done < work_.depth; c.posted++) {
		const size_t offset = offset_of(qp, c.posted);
		const bool signal =
			(c.posted + 1) % work_.signal_every == 0 || c.posted + 1 == goal_;

		prepare(qp, c.posted);
		verbs::check(c.requester.post_send(
				     work_.opcode, make_id(qp, c.posted),
				     local_.memory.sge(offset, work_.size),
				     remote_.memory.target(adds ? offset_of(qp, 0) : offset),
				     signal ? IBV_SEND_SIGNALED : 0),
			     "ibv_post_send");
		if (work_.takes_turns)
			end_turn();
	}
}

void Load::on_completion(const ibv_wc &wc)
{
	const uint32_t qp = wc.wr_id & ((1U << qp_bits) - 1);
	const uint64_t message = wc.wr_id >> qp_bits;
	Connection &c = connections_.at(qp);

	if (wc.status != IBV_WC_SUCCESS)
		mismatch(ibv_wc_status_str(wc.status), qp, message);

	if (wc.opcode & IBV_WC_RECV) {
		if (message != c.received++ || message >= c.posted ||
		    wc.byte_len != work_.size + (work_.type == IBV_QPT_UD ? sizeof(ibv_grh) : 0))
			mismatch("was received out of turn or with the wrong length", qp, message);
		verify(qp, message);
		post_receive(qp, message + work_.depth);
		awaited_--;
	} else {
		if (message - c.completed >= work_.signal_every || message >= c.posted)
			mismatch("completed out of turn", qp, message);
		for (; c.completed <= message; c.completed++, awaited_--)
			if (work_.opcode != IBV_WR_SEND && !work_.writes_complete_early)
				verify(qp, c.completed);
	}
	post_requests(qp);
}

bool Load::poll(const Side &side)
{
	std::array<ibv_wc, 32> wcs;
	const int count = ibv_poll_cq(side.cq.cq.get(), wcs.size(), wcs.data());

	verbs::check(count < 0 ? -count : 0, "ibv_poll_cq");
	for (const ibv_wc &wc : std::span{wcs}.first(count))
		on_completion(wc);
	return count > 0;
}

// Arms the CQs, after which they must be polled again; or, if they are armed, waits.
void Load::sleep()
{
	const std::array sides{&local_, &remote_};
	std::array<pollfd, sides.size()> fds{};
	bool all_armed = true;

	for (size_t i = 0; i < sides.size(); i++) {
		fds[i] = {sides[i]->cq.channel->fd, POLLIN, 0};
		if (!sides[i]->armed) {
			verbs::check(ibv_req_notify_cq(sides[i]->cq.cq.get(), 0),
				     "ibv_req_notify_cq");
			sides[i]->armed = true;
			all_armed = false;
		}
	}
	if (!all_armed)
		return;

	if (::poll(fds.data(), fds.size(), patience_ms) <= 0)
		throw std::runtime_error{"nothing completed for a minute"};
	for (size_t i = 0; i < sides.size(); i++) {
		if (fds[i].revents) {
			sides[i]->cq.take_event();
			sides[i]->armed = false;
		}
	}
}

void Load::start(uint64_t messages)
{
	goal_ += messages;
	awaited_ += messages * work_.qps * (work_.opcode == IBV_WR_SEND ? 2 : 1);
	for (uint32_t qp = 0; qp < work_.qps; qp++)
		post_requests(qp);
}

void Load::take_completions()
{
	const bool received = work_.opcode == IBV_WR_SEND && poll(remote_);

	if (!poll(local_) && !received && !work_.spins)
		sleep();
}

void Load::run(uint64_t messages)
{
	start(messages);
	while (awaited_)
		take_completions();
}

void Load::run_while(const std::function<bool(uint64_t)> &wanted)
{
	uint64_t completed = 0;

	while (wanted(completed)) {
		uint64_t furthest = 0;

		completed = 0;
		for (const Connection &c : connections_) {
			completed += c.completed;
			furthest = std::max(furthest, c.completed);
		}
		if (goal_ < furthest + 2ULL * work_.depth)
			start(work_.depth);
		take_completions();
	}
	run(0);
}
