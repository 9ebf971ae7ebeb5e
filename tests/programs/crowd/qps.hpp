// SPDX-License-Identifier: GPL-2.0-only OR MIT
// RC connections that each keep some requests posted, all driven by one thread.
#pragma once

#include <deque>
#include <optional>

#include "crowd.hpp"

struct QpLoad {
	ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE; // SENDs go to one SRQ
	uint32_t qps = 0;
	uint32_t size = 0;
	uint32_t depth = 0;
	uint32_t count = 0; // messages on each, or 0 for no end
	uint32_t receives = 0;
	bool paged = false; // each message comes from pages that have not been touched
	bool die = false;   // the responders are gone before the first request
	verbs::Settings settings;
};

class Qps
{
public:
	Qps(const Hosts &hosts, const QpLoad &load);

	// Fills each QP with its first requests.
	void post();
	// Until the period ends, or each QP has finished or failed.
	void run(const Period &period);
	// Each QP that has not failed sends one more message.
	void run_burst(const Period &period);
	[[nodiscard]] const std::vector<Tally> &tallies() const { return tallies_; }

private:
	struct End {
		End(const Host &host, const QpLoad &load);

		verbs::Device device;
		verbs::Memory memory;
		verbs::Cq cq;
	};

	struct Connection {
		End &local;
		End &remote;
		verbs::Qp responder;
		verbs::Qp requester; // is destroyed first, so that it does not time out meanwhile
		uint32_t posted = 0;
		uint32_t completed = 0;
	};

	void post_request(uint32_t index);
	void post_receive();
	void on_completion(const ibv_wc &wc, const Period &period);
	bool poll(const End &end, const Period &period);

	QpLoad load_;
	std::deque<End> ends_; // the receiver first
	verbs::Handle<ibv_srq, ibv_destroy_srq> srq_;
	std::deque<Connection> connections_;
	std::vector<Tally> tallies_;
	size_t next_page_ = 0;
	uint32_t running_ = 0;
};
