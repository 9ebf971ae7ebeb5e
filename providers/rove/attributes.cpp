// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "attributes.hpp"

#include <cstring>

namespace rove
{
namespace
{

// The link fields and the GRH fields of an address vector are copied separately, because some
// structures nest the GRH and others are flat.
template <typename From, typename To> void copy_link(const From &from, To &to)
{
	to.dlid = from.dlid;
	to.sl = from.sl;
	to.src_path_bits = from.src_path_bits;
	to.static_rate = from.static_rate;
	to.is_global = from.is_global;
	to.port_num = from.port_num;
}

template <typename From, typename To> void copy_route(const From &from, To &to)
{
	static_assert(sizeof(to.dgid) == sizeof(from.dgid));
	std::memcpy(&to.dgid, &from.dgid, sizeof(to.dgid));
	to.flow_label = from.flow_label;
	to.sgid_index = from.sgid_index;
	to.hop_limit = from.hop_limit;
	to.traffic_class = from.traffic_class;
}

} // namespace

void to_kernel(const ibv_ah_attr &from, ib_uverbs_ah_attr &to)
{
	copy_link(from, to);
	copy_route(from.grh, to.grh);
}

void to_kernel(const ibv_qp_attr &from, int mask, ib_uverbs_modify_qp &to)
{
	const auto copy = [mask](int bit, auto &field, const auto &value) {
		if (mask & bit)
			field = value;
	};

	to.attr_mask = mask;
	copy(IBV_QP_STATE, to.qp_state, from.qp_state);
	copy(IBV_QP_CUR_STATE, to.cur_qp_state, from.cur_qp_state);
	copy(IBV_QP_EN_SQD_ASYNC_NOTIFY, to.en_sqd_async_notify, from.en_sqd_async_notify);
	copy(IBV_QP_ACCESS_FLAGS, to.qp_access_flags, from.qp_access_flags);
	copy(IBV_QP_PKEY_INDEX, to.pkey_index, from.pkey_index);
	copy(IBV_QP_PORT, to.port_num, from.port_num);
	copy(IBV_QP_QKEY, to.qkey, from.qkey);
	copy(IBV_QP_PATH_MTU, to.path_mtu, from.path_mtu);
	copy(IBV_QP_TIMEOUT, to.timeout, from.timeout);
	copy(IBV_QP_RETRY_CNT, to.retry_cnt, from.retry_cnt);
	copy(IBV_QP_RNR_RETRY, to.rnr_retry, from.rnr_retry);
	copy(IBV_QP_RQ_PSN, to.rq_psn, from.rq_psn);
	copy(IBV_QP_MAX_QP_RD_ATOMIC, to.max_rd_atomic, from.max_rd_atomic);
	copy(IBV_QP_MIN_RNR_TIMER, to.min_rnr_timer, from.min_rnr_timer);
	copy(IBV_QP_SQ_PSN, to.sq_psn, from.sq_psn);
	copy(IBV_QP_MAX_DEST_RD_ATOMIC, to.max_dest_rd_atomic, from.max_dest_rd_atomic);
	copy(IBV_QP_PATH_MIG_STATE, to.path_mig_state, from.path_mig_state);
	copy(IBV_QP_DEST_QPN, to.dest_qp_num, from.dest_qp_num);
	if (mask & IBV_QP_AV) {
		copy_link(from.ah_attr, to.dest);
		copy_route(from.ah_attr.grh, to.dest);
	}
}

void from_kernel(const ib_uverbs_query_qp_resp &from, ibv_qp_attr &to)
{
	// Stop short of the last field, rate_limit: a program built with older headers passes a
	// structure that ends before it.
	std::memset(&to, 0, offsetof(ibv_qp_attr, alt_timeout) + sizeof(to.alt_timeout));
	to.qp_state = static_cast<ibv_qp_state>(from.qp_state);
	to.cur_qp_state = static_cast<ibv_qp_state>(from.cur_qp_state);
	to.path_mtu = static_cast<ibv_mtu>(from.path_mtu);
	to.path_mig_state = static_cast<ibv_mig_state>(from.path_mig_state);
	to.qkey = from.qkey;
	to.rq_psn = from.rq_psn;
	to.sq_psn = from.sq_psn;
	to.dest_qp_num = from.dest_qp_num;
	to.qp_access_flags = from.qp_access_flags;
	to.pkey_index = from.pkey_index;
	to.sq_draining = from.sq_draining;
	to.max_rd_atomic = from.max_rd_atomic;
	to.max_dest_rd_atomic = from.max_dest_rd_atomic;
	to.min_rnr_timer = from.min_rnr_timer;
	to.port_num = from.port_num;
	to.timeout = from.timeout;
	to.retry_cnt = from.retry_cnt;
	to.rnr_retry = from.rnr_retry;
	copy_capacities(from, to.cap);
	copy_link(from.dest, to.ah_attr);
	copy_route(from.dest, to.ah_attr.grh);
}

} // namespace rove
