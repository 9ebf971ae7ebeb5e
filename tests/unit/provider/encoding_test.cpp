// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <cstring>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include "rove/attributes.hpp"
#include "rove/wqe.hpp"

namespace
{

constexpr size_t room = 64;

class Encoding : public testing::Test
{
protected:
	Encoding() { slot.data.fill('#'); }

	int encode(ibv_wr_opcode opcode, unsigned flags = 0, ibv_qp_type type = IBV_QPT_RC)
	{
		wr.opcode = opcode;
		wr.send_flags = flags;
		wr.sg_list = sges.data();
		wr.num_sge = static_cast<int>(sges.size());
		return rove::encode_send(wr, type, slot.wqe, room);
	}

	void add_piece(std::string_view text)
	{
		sges.push_back({reinterpret_cast<uintptr_t>(text.data()),
				static_cast<uint32_t>(text.size()), 0});
	}

	struct {
		rove_send_wqe wqe;
		std::array<char, room + 1> data;
	} slot{};
	ibv_send_wr wr{};
	std::vector<ibv_sge> sges;
};

TEST_F(Encoding, InlinePiecesAreJoined)
{
	add_piece("one ");
	add_piece({});
	add_piece("two");
	ASSERT_EQ(encode(IBV_WR_SEND, IBV_SEND_INLINE), 0);
	EXPECT_EQ((std::string_view{slot.data.data(), slot.wqe.count}), "one two");
}

TEST_F(Encoding, InlineDataStopsAtTheEndOfTheSlot)
{
	const std::string half(room / 2, 'x');

	add_piece(half);
	add_piece(half);
	EXPECT_EQ(encode(IBV_WR_SEND, IBV_SEND_INLINE), 0);
	add_piece("y");
	EXPECT_EQ(encode(IBV_WR_SEND, IBV_SEND_INLINE), EINVAL);
	sges.back().length = UINT32_MAX;
	EXPECT_EQ(encode(IBV_WR_SEND, IBV_SEND_INLINE), EINVAL);
	EXPECT_EQ(slot.data.back(), '#');
}

TEST_F(Encoding, SgesStopAtTheEndOfTheSlot)
{
	sges.resize(room / sizeof(rove_sge));
	EXPECT_EQ(encode(IBV_WR_SEND), 0);
	sges.emplace_back();
	EXPECT_EQ(encode(IBV_WR_SEND), EINVAL);
	EXPECT_EQ(slot.data.back(), '#');
}

TEST_F(Encoding, AnAtomicKeepsItsOperands)
{
	wr.wr.atomic = {1, 2, 3, 4};
	ASSERT_EQ(encode(IBV_WR_ATOMIC_CMP_AND_SWP, IBV_SEND_FENCE), 0);
	const rove_send_remote &remote = slot.wqe.remote;

	EXPECT_EQ(std::tuple(remote.addr, remote.compare_add, remote.swap, remote.rkey),
		  std::tuple(1U, 2U, 3U, 4U));
	EXPECT_EQ(slot.wqe.flags, ROVE_SEND_FENCE);
}

TEST_F(Encoding, WhatAQpCannotDoIsRefused)
{
	rove::Ah ah{{}, {7, 0, 0, 0, {}}, {}};

	EXPECT_EQ(encode(IBV_WR_TSO), EINVAL);
	EXPECT_EQ(encode(IBV_WR_SEND, IBV_SEND_IP_CSUM), EINVAL);
	EXPECT_EQ(encode(IBV_WR_RDMA_READ, 0, IBV_QPT_UC), EINVAL);
	add_piece("12345678");
	EXPECT_EQ(encode(IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_SEND_INLINE), EINVAL);
	EXPECT_EQ(encode(IBV_WR_SEND, 0, IBV_QPT_UD), EINVAL);

	wr.wr.ud.ah = &ah.verbs;
	EXPECT_EQ(encode(IBV_WR_RDMA_WRITE, 0, IBV_QPT_UD), EINVAL);
	EXPECT_EQ(encode(IBV_WR_SEND, 0, IBV_QPT_UD), 0);
	EXPECT_EQ(slot.wqe.datagram.ah, 7U);
}

TEST(Attributes, OnlyThoseInTheMaskReachTheKernel)
{
	ibv_qp_attr attr{};
	ib_uverbs_modify_qp command{};
	ib_uverbs_modify_qp expected{};

	std::memset(&attr, 0x11, sizeof(attr));
	rove::to_kernel(attr, IBV_QP_MIN_RNR_TIMER, command);
	expected.attr_mask = IBV_QP_MIN_RNR_TIMER;
	expected.min_rnr_timer = 0x11;
	EXPECT_EQ(std::memcmp(&command, &expected, sizeof(command)), 0);
}

} // namespace
