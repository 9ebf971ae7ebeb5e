// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Both ends of an RC connection, kept busy with random operations. It checks every byte, and
// that each request completes exactly once and in order, even after an error.
#pragma once

#include <array>
#include <chrono>
#include <deque>
#include <vector>

#include "objects.hpp"

class Connection
{
public:
	static constexpr size_t depth = 8; // requests under way

	Connection(const verbs::Device &requester, const verbs::Device &responder, uint64_t seed,
		   uint8_t timeout);

	// Fills the send queue, unless the connection has failed.
	void post_more();
	// Returns whether anything completed.
	bool take_completions();
	void finish();
	// Takes an object away from one end, while requests are under way.
	void destroy(Victim victim);

	[[nodiscard]] bool is_idle() const { return operations_.empty(); }
	[[nodiscard]] bool has_failed() const { return failed_; }
	[[nodiscard]] uint64_t verified_operations() const { return verified_operations_; }
	[[nodiscard]] uint64_t verified_bytes() const { return verified_bytes_; }

private:
	struct Side {
		Side(const verbs::Device &device, bool shared);

		verbs::Memory memory;
		Cq cq;
		Srq srq;
		Qp qp;
		std::vector<uint8_t> at_deregistration;
	};

	struct Operation {
		uint64_t id;
		ibv_wr_opcode opcode;
		size_t offset;
		size_t length;
		uint64_t expected_sum;
		bool completed = false;
		bool awaits_receive = false;
	};

	[[nodiscard]] std::span<uint8_t> source(const Operation &operation) const;
	[[nodiscard]] std::span<uint8_t> sink(const Operation &operation) const;
	void post_one();
	bool is_posted(int error);
	bool poll(Side &side);
	void on_send(const ibv_wc &wc);
	void on_receive(const ibv_wc &wc);
	void verify(const Operation &operation);
	void fail();

	Random random_;
	Side local_;
	Side remote_;
	std::deque<Operation> operations_;
	std::chrono::steady_clock::time_point last_progress_;
	uint64_t posted_ = 0;
	uint64_t sum_ = 0;
	uint64_t verified_operations_ = 0;
	uint64_t verified_bytes_ = 0;
	bool failed_ = false;
	bool maimed_ = false; // errors are due, and no more is posted
};
