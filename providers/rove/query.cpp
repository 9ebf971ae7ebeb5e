// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "command.hpp"
#include "cq.hpp"
#include "verbs.hpp"

namespace rove
{
namespace
{

// The limits for features that rove does not have are left at zero.
void copy_device_limits(const ib_uverbs_query_device_resp &from, ibv_device_attr &to)
{
	to.max_mr_size = from.max_mr_size;
	to.page_size_cap = from.page_size_cap;
	to.max_qp = static_cast<int>(from.max_qp);
	to.max_qp_wr = static_cast<int>(from.max_qp_wr);
	to.max_sge = static_cast<int>(from.max_sge);
	to.max_sge_rd = static_cast<int>(from.max_sge_rd);
	to.max_cq = static_cast<int>(from.max_cq);
	to.max_cqe = static_cast<int>(from.max_cqe);
	to.max_mr = static_cast<int>(from.max_mr);
	to.max_pd = static_cast<int>(from.max_pd);
	to.max_ah = static_cast<int>(from.max_ah);
	to.max_qp_rd_atom = static_cast<int>(from.max_qp_rd_atom);
	to.max_res_rd_atom = static_cast<int>(from.max_res_rd_atom);
	to.max_qp_init_rd_atom = static_cast<int>(from.max_qp_init_rd_atom);
	to.max_mw = static_cast<int>(from.max_mw);
	to.max_srq = static_cast<int>(from.max_srq);
	to.max_srq_wr = static_cast<int>(from.max_srq_wr);
	to.max_srq_sge = static_cast<int>(from.max_srq_sge);
	to.max_mcast_grp = static_cast<int>(from.max_mcast_grp);
	to.max_mcast_qp_attach = static_cast<int>(from.max_mcast_qp_attach);
	to.max_total_mcast_qp_attach = static_cast<int>(from.max_total_mcast_qp_attach);
	to.max_pkeys = from.max_pkeys;
}

void copy_device_attr(const ib_uverbs_query_device_resp &from, ibv_device_attr &to)
{
	std::snprintf(to.fw_ver, sizeof(to.fw_ver), "%u.%u.%u",
		      static_cast<uint16_t>(from.fw_ver >> 32),
		      static_cast<uint16_t>(from.fw_ver >> 16), static_cast<uint16_t>(from.fw_ver));
	to.node_guid = from.node_guid;
	to.sys_image_guid = from.sys_image_guid;
	to.vendor_id = from.vendor_id;
	to.vendor_part_id = from.vendor_part_id;
	to.hw_ver = from.hw_ver;
	to.device_cap_flags = from.device_cap_flags;
	to.atomic_cap = static_cast<ibv_atomic_cap>(from.atomic_cap);
	to.local_ca_ack_delay = from.local_ca_ack_delay;
	to.phys_port_cnt = from.phys_port_cnt;
	copy_device_limits(from, to);
}

// `size` is the size of ibv_device_attr_ex in the headers that the caller was built with. For
// ibv_query_device() it covers only orig_attr.
int query_device_ex(ibv_context *context, const ibv_query_device_ex_input *input,
		    ibv_device_attr_ex *attr, size_t size)
{
	const ib_uverbs_ex_query_device request{};
	ib_uverbs_ex_query_device_resp response{};
	const auto &paging = response.odp_caps.per_transport_caps;
	const auto &moderation = response.cq_moderation_caps;
	ibv_device_attr_ex all{};

	if ((input && input->comp_mask) || size < sizeof(all.orig_attr))
		return EINVAL;
	if (const int error = command(context, extended(IB_USER_VERBS_EX_CMD_QUERY_DEVICE),
				      Input{request}, Output{response}))
		return error;

	copy_device_attr(response.base, all.orig_attr);
	all.odp_caps = {response.odp_caps.general_caps,
			{paging.rc_odp_caps, paging.uc_odp_caps, paging.ud_odp_caps}};
	all.xrc_odp_caps = response.xrc_odp_caps;
	all.completion_timestamp_mask = response.timestamp_mask;
	all.hca_core_clock = response.hca_core_clock;
	all.device_cap_flags_ex = response.device_cap_flags_ex;
	all.cq_mod_caps = {moderation.max_cq_moderation_count, moderation.max_cq_moderation_period};
	all.max_dm_size = response.max_dm_size;
	all.phys_port_cnt_ex = response.base.phys_port_cnt;

	std::memset(attr, 0, size);
	std::memcpy(attr, &all, std::min(size, sizeof(all)));
	return 0;
}

// Reads the clock of completion timestamps. As with hardware adapters, the whole count goes in
// tv_nsec.
int query_rt_values(ibv_context * /*context*/, ibv_values_ex *values)
{
	if (values->comp_mask & ~IBV_VALUES_MASK_RAW_CLOCK)
		return EINVAL;
	if (values->comp_mask)
		values->raw_clock = {0, static_cast<long>(now_ns(CLOCK_MONOTONIC))};
	return 0;
}

// libibverbs has zeroed `attr`. That is the right value for the fields of an InfiniBand subnet,
// such as the LID, which RoCE does not have.
int query_port(ibv_context *context, uint8_t port, ibv_port_attr *attr)
{
	ib_uverbs_query_port request{};
	ib_uverbs_query_port_resp response{};

	request.port_num = port;
	if (const int error = command(context, IB_USER_VERBS_CMD_QUERY_PORT, Input{request},
				      Output{response}))
		return error;

	attr->state = static_cast<ibv_port_state>(response.state);
	attr->phys_state = response.phys_state;
	attr->max_mtu = static_cast<ibv_mtu>(response.max_mtu);
	attr->active_mtu = static_cast<ibv_mtu>(response.active_mtu);
	attr->active_width = response.active_width;
	attr->active_speed = response.active_speed;
	attr->gid_tbl_len = static_cast<int>(response.gid_tbl_len);
	attr->pkey_tbl_len = response.pkey_tbl_len;
	attr->port_cap_flags = response.port_cap_flags;
	attr->max_msg_sz = response.max_msg_sz;
	attr->max_vl_num = response.max_vl_num;
	attr->bad_pkey_cntr = response.bad_pkey_cntr;
	attr->qkey_viol_cntr = response.qkey_viol_cntr;
	attr->link_layer = response.link_layer;
	attr->flags = response.flags;
	return 0;
}

} // namespace

void add_query_verbs(libibverbs::Operations &operations)
{
	operations.set(libibverbs::Op::query_device_ex, query_device_ex);
	operations.set(libibverbs::Op::query_rt_values, query_rt_values);
	operations.set(libibverbs::Op::query_port, query_port);
}

} // namespace rove
