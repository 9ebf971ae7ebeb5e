// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The kernel must not trust the rings, so these write them as the provider never would.
#include <fstream>
#include <random>
#include <set>
#include <sstream>

#include <rove/abi.h>

#include "fixture.hpp"

namespace
{

using Range = std::pair<uintptr_t, uintptr_t>;

std::set<Range> mapped_rings()
{
	std::ifstream maps{"/proc/self/maps"};
	std::set<Range> ranges;

	for (std::string line; std::getline(maps, line);) {
		Range range;
		char dash = 0;

		if (line.find("/uverbs") != std::string::npos &&
		    std::istringstream{line} >> std::hex >> range.first >> dash >> range.second)
			ranges.insert(range);
	}
	return ranges;
}

// A connected QP and its mapping, which begins with the send ring.
class Rings : public Connected
{
protected:
	Rings()
	{
		const auto before = mapped_rings();

		victim.emplace(a.device, victim_cq, 4);
		for (const Range &range : mapped_rings())
			if (!before.contains(range))
				mapping = {reinterpret_cast<uint8_t *>(range.first),
					   range.second - range.first};
		verbs::connect(*victim, peer.qp);
	}

	[[nodiscard]] rove_ring_control &control() const
	{
		return *reinterpret_cast<rove_ring_control *>(mapping.data());
	}

	// Leaving SQD makes the kernel look at the ring, without the provider writing to it.
	template <typename Change> void behind_the_providers_back(const Change &change)
	{
		victim->to_state(IBV_QPS_SQD);
		ASSERT_EQ(a.event(), IBV_EVENT_SQ_DRAINED);
		ASSERT_EQ(victim->post_send(IBV_WR_SEND, 0, a.memory.sge(0, 8)), 0);
		change(*reinterpret_cast<rove_send_wqe *>(&control() + 1));
		victim->to_state(IBV_QPS_RTS);
	}

	void expect_refused()
	{
		EXPECT_EQ(End::completion_on(victim_cq).status, IBV_WC_LOC_QP_OP_ERR);
	}

	End peer{"DEVICE_B"};
	verbs::Cq victim_cq{a.device, 4096};
	std::optional<verbs::Qp> victim;
	std::span<uint8_t> mapping;
};

TEST_F(Rings, AnUnknownOpcode)
{
	behind_the_providers_back([](rove_send_wqe &wqe) { wqe.opcode = 0xff; });
	expect_refused();
}

TEST_F(Rings, TooManySges)
{
	behind_the_providers_back([](rove_send_wqe &wqe) { wqe.count = 0xffff; });
	expect_refused();
}

TEST_F(Rings, TooMuchInlineData)
{
	behind_the_providers_back([](rove_send_wqe &wqe) {
		wqe.flags |= ROVE_SEND_INLINE;
		wqe.count = 65;
	});
	expect_refused();
}

TEST_F(Rings, AnImpossibleTail)
{
	behind_the_providers_back([this](rove_send_wqe &) { control().tail = 5; });
	EXPECT_EQ(a.event(), IBV_EVENT_QP_FATAL);
}

TEST_F(Rings, ScribblingSparesOtherQps)
{
	std::mt19937 random{1};

	for (int round = 0; round < 50; round++) {
		const uint32_t tail = control().tail;

		for (uint8_t &byte : mapping)
			byte = random() % 2 ? random() % 8 : random();
		control().tail = tail + round % 6;
		victim->to_state(IBV_QPS_ERR);
		victim->to_state(IBV_QPS_RESET);
		victim->to_init();
		victim->to_rtr(peer.qp);
		control().tail += round % 6;
		victim->to_rts();
	}
	ASSERT_EQ(write(), 0);
	EXPECT_EQ(a.completion().status, IBV_WC_SUCCESS);
}

} // namespace
