// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Drives both ends of some connections from one thread, and checks every message.
#pragma once

#include <deque>
#include <functional>

#include "support/verbs.hpp"

struct Workload {
	ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE;
	ibv_qp_type type = IBV_QPT_RC;
	size_t size = 65536;
	uint32_t qps = 1;
	uint32_t depth = 32; // requests outstanding on each QP
	uint32_t signal_every = 1;
	// Otherwise only a message's two ends are renewed and checked as it passes, which costs
	// next to nothing, and verify_buffers() checks the rest.
	bool check_every_byte = false;
	bool spins = false;
	int access = verbs::all_access; // of the MRs
	// After each post, lets an emulator that has one thread for all its CPUs run the next.
	bool takes_turns = false;
	verbs::Settings settings;
	std::function<void(const verbs::Qp &, const verbs::Qp &, const verbs::Settings &)> connect =
		verbs::connect;
	// On iWARP a WRITE completes once it is sent, so only verify_buffers() can check it.
	bool writes_complete_early = false;
};

// No two words are alike, within a message or between messages.
void fill_distinctly(std::span<uint8_t> bytes, uint64_t seed);

// Each of several threads has one, and they should share no cache line.
class alignas(64) Load
{
public:
	Load(const verbs::Device &requester, const verbs::Device &responder, const Workload &work);

	// Completes this many more messages on each QP.
	void run(uint64_t messages);
	// Keeps every QP busy while `wanted`, which is told how many messages have completed.
	void run_while(const std::function<bool(uint64_t)> &wanted);
	void verify_buffers() const;

private:
	struct Connection {
		verbs::Qp requester;
		verbs::Qp responder;
		uint64_t posted = 0;
		uint64_t completed = 0;
		uint64_t received = 0;
	};

	struct Side {
		Side(const verbs::Device &device, const Workload &work);

		verbs::Memory memory;
		verbs::Cq cq;
		bool armed = false;
	};

	[[nodiscard]] size_t offset_of(uint32_t qp, uint64_t message) const;
	[[nodiscard]] std::span<uint8_t> source(uint32_t qp, uint64_t message) const;
	[[nodiscard]] std::span<uint8_t> sink(uint32_t qp, uint64_t message) const;
	void prepare(uint32_t qp, uint64_t message) const;
	void verify(uint32_t qp, uint64_t message) const;
	void post_receive(uint32_t qp, uint64_t message) const;
	void post_requests(uint32_t qp);
	void on_completion(const ibv_wc &wc);
	bool poll(const Side &side);
	void sleep();
	void start(uint64_t messages);
	void take_completions();

	Workload work_;
	Side local_;
	Side remote_;
	verbs::Memory grh_; // where every datagram's goes
	std::deque<Connection> connections_;
	uint64_t goal_ = 0;
	uint64_t awaited_ = 0; // completions, signalled or not, at both ends
};
