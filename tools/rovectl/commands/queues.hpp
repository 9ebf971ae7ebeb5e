// SPDX-License-Identifier: GPL-2.0-only OR MIT
// "rovectl qps": the QPs and CQs of some devices, and what each is waiting for.
#pragma once

#include "host/rdma.hpp"

namespace rovectl
{

struct QpRow {
	std::string device;
	Qp qp;
	Strings waits; // a sentence for each of its queues that is waiting
};

struct CqRow {
	std::string device;
	Cq cq;
	std::string wait;		// a sentence, or empty
	std::vector<uint32_t> sleepers; // threads that may be waiting for its event in vain
};

struct Queues {
	std::vector<QpRow> qps;
	std::vector<CqRow> cqs;
};

Queues queues_of(const std::vector<Device> &devices);

} // namespace rovectl
