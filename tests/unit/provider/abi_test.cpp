// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A change to these numbers needs a new ROVE_ABI_VERSION.
#include <gtest/gtest.h>
#include <rove/abi.h>

TEST(Abi, StructuresKeepTheirSizes)
{
	EXPECT_EQ(sizeof(rove_ring_control), 256U);
	EXPECT_EQ(sizeof(rove_sge), 16U);
	EXPECT_EQ(sizeof(rove_send_wqe), 64U);
	EXPECT_EQ(sizeof(rove_recv_wqe), 16U);
	EXPECT_EQ(sizeof(rove_cqe), 64U);
	EXPECT_EQ(sizeof(rove_ring_layout), 16U);
	EXPECT_EQ(sizeof(rove_mapping), 16U);
	EXPECT_EQ(sizeof(rove_resize_req), 4U);
}

TEST(Abi, FieldsKeepTheirPlaces)
{
	EXPECT_EQ(offsetof(rove_ring_control, head), 64U);
	EXPECT_EQ(offsetof(rove_ring_control, flags), 128U);
	EXPECT_EQ(offsetof(rove_ring_control, busy_poll), 132U);
	EXPECT_EQ(offsetof(rove_ring_control, arm), 192U);
	EXPECT_EQ(offsetof(rove_send_wqe, imm_data), 12U);
	EXPECT_EQ(offsetof(rove_send_wqe, remote.swap), 40U);
	EXPECT_EQ(offsetof(rove_send_wqe, datagram.qkey), 24U);
	EXPECT_EQ(offsetof(rove_cqe, status), 36U);
	EXPECT_EQ(offsetof(rove_cqe, vlan_id), 40U);
	EXPECT_EQ(offsetof(rove_create_qp_resp, recv_ring), 32U);
}
