// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "command.hpp"
#include "verbs.hpp"

namespace rove
{
namespace
{

// The limits on what rove lacks stay zero.
void copy_limits(const ib_uverbs_query_device_resp &from, ibv_device_attr &to)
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
	to.max_pkeys = from.max_pkeys;
}

// `size` is that of the structure in the caller's release, and may be just orig_attr's.
int query_device_ex(ibv_context *context, const ibv_query_device_ex_input *input,
		    ibv_device_attr_ex *attr, size_t size)
{
	const ib_uverbs_query_device request{};
	ib_uverbs_query_device_resp response{};
	ibv_device_attr &base = attr->orig_attr;

	if ((input && input->comp_mask) || size < sizeof(base))
		return EINVAL;
	if (const int error = command(context, IB_USER_VERBS_CMD_QUERY_DEVICE, Input{request},
				      Output{response}))
		return error;

	std::memset(attr, 0, size);
	std::snprintf(base.fw_ver, sizeof(base.fw_ver), "%u.%u.%u",
		      static_cast<uint16_t>(response.fw_ver >> 32),
		      static_cast<uint16_t>(response.fw_ver >> 16),
		      static_cast<uint16_t>(response.fw_ver));
	base.node_guid = response.node_guid;
	base.sys_image_guid = response.sys_image_guid;
	base.vendor_id = response.vendor_id;
	base.vendor_part_id = response.vendor_part_id;
	base.hw_ver = response.hw_ver;
	base.device_cap_flags = response.device_cap_flags;
	base.atomic_cap = static_cast<ibv_atomic_cap>(response.atomic_cap);
	base.local_ca_ack_delay = response.local_ca_ack_delay;
	base.phys_port_cnt = response.phys_port_cnt;
	copy_limits(response, base);

	if (size > offsetof(ibv_device_attr_ex, device_cap_flags_ex))
		attr->device_cap_flags_ex = response.device_cap_flags;
	if (size > offsetof(ibv_device_attr_ex, phys_port_cnt_ex))
		attr->phys_port_cnt_ex = response.phys_port_cnt;
	return 0;
}

// libibverbs has zeroed `attr`, which suits the fields of a subnet that RoCE has not.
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
	operations.set(libibverbs::Op::query_port, query_port);
}

} // namespace rove
