// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "objects.hpp"

#include <fcntl.h>

namespace
{

ibv_ah_attr address_vector(const verbs::Device &device, const ibv_gid &gid)
{
	ibv_ah_attr vector{};

	vector.is_global = vector.port_num = 1;
	vector.grh.dgid = gid;
	vector.grh.sgid_index = device.gid_index;
	return vector;
}

struct Masks {
	int init;
	int rtr;
	int rts;
};

Masks masks_of(ibv_qp_type type)
{
	constexpr int path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	constexpr int responder = path | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	constexpr int requester =
		IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;

	switch (type) {
	case IBV_QPT_UD:
		return {IBV_QP_QKEY, 0, 0};
	case IBV_QPT_UC:
		return {IBV_QP_ACCESS_FLAGS, path, 0};
	case IBV_QPT_XRC_SEND:
		return {IBV_QP_ACCESS_FLAGS, path, requester};
	case IBV_QPT_XRC_RECV:
		return {IBV_QP_ACCESS_FLAGS, responder, IBV_QP_TIMEOUT};
	default:
		return {IBV_QP_ACCESS_FLAGS, responder, requester};
	}
}

} // namespace

Cq make_cq(const verbs::Device &device, int entries)
{
	return Cq{verbs::checked(ibv_create_cq(device.context.get(), entries, nullptr, nullptr, 0),
				 "ibv_create_cq")};
}

Xrcd make_xrcd(const verbs::Device &device)
{
	ibv_xrcd_init_attr init{IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1, O_CREAT};

	return Xrcd{verbs::checked(ibv_open_xrcd(device.context.get(), &init), "ibv_open_xrcd")};
}

Srq make_srq(const verbs::Device &device, ibv_xrcd *xrcd, ibv_cq *cq)
{
	ibv_srq_init_attr_ex init{};

	init.attr = {queue_depth, queue_sges, 0};
	init.comp_mask = IBV_SRQ_INIT_ATTR_PD;
	if (xrcd)
		init.comp_mask |=
			IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
	init.srq_type = IBV_SRQT_XRC;
	init.pd = device.pd.get();
	init.xrcd = xrcd;
	init.cq = cq;
	return Srq{verbs::checked(ibv_create_srq_ex(device.context.get(), &init), "create SRQ")};
}

Ah make_ah(const verbs::Device &device, const ibv_gid &gid)
{
	ibv_ah_attr vector = address_vector(device, gid);

	return Ah{verbs::checked(ibv_create_ah(device.pd.get(), &vector), "ibv_create_ah")};
}

Mw make_mw(const verbs::Device &device, ibv_mw_type type)
{
	return Mw{verbs::checked(ibv_alloc_mw(device.pd.get(), type), "ibv_alloc_mw")};
}

Qp make_qp(const verbs::Device &device, ibv_qp_type type, ibv_cq *cq, ibv_srq *srq, ibv_xrcd *xrcd)
{
	ibv_qp_init_attr_ex init{};

	init.send_cq = init.recv_cq = cq;
	init.srq = srq;
	init.cap = {queue_depth, queue_depth, queue_sges, queue_sges, 0};
	init.qp_type = type;
	init.comp_mask = type == IBV_QPT_XRC_RECV ? IBV_QP_INIT_ATTR_XRCD : IBV_QP_INIT_ATTR_PD;
	init.pd = device.pd.get();
	init.xrcd = xrcd;
	return Qp{verbs::checked(ibv_create_qp_ex(device.context.get(), &init), "create QP")};
}

void bring_up(const verbs::Device &device, ibv_qp_type type, const Destination &to,
	      const std::function<int(ibv_qp_attr &, int)> &modify)
{
	const Masks masks = masks_of(type);
	ibv_qp_attr attr{};

	attr.port_num = 1;
	attr.qkey = qkey;
	attr.qp_access_flags = verbs::all_access;
	attr.ah_attr = address_vector(device, to.gid);
	attr.path_mtu = to.mtu;
	attr.dest_qp_num = to.qpn;
	attr.rq_psn = attr.sq_psn = to.psn;
	attr.max_rd_atomic = attr.max_dest_rd_atomic = 4;
	attr.min_rnr_timer = 12;
	attr.timeout = to.timeout;
	attr.retry_cnt = attr.rnr_retry = 7;

	for (const auto &[state, mask] :
	     {std::pair{IBV_QPS_INIT, masks.init | IBV_QP_PKEY_INDEX | IBV_QP_PORT},
	      {IBV_QPS_RTR, masks.rtr},
	      {IBV_QPS_RTS, masks.rts | IBV_QP_SQ_PSN}}) {
		attr.qp_state = state;
		verbs::check(modify(attr, IBV_QP_STATE | mask), "ibv_modify_qp");
	}
}

void bring_up(const verbs::Device &device, ibv_qp *qp, const Destination &to)
{
	bring_up(device, qp->qp_type, to,
		 [qp](ibv_qp_attr &attr, int mask) { return ibv_modify_qp(qp, &attr, mask); });
}

int change_state(ibv_qp *qp, ibv_qp_state state)
{
	ibv_qp_attr attr{};

	attr.qp_state = state;
	return ibv_modify_qp(qp, &attr, IBV_QP_STATE);
}

ibv_qp_attr query(ibv_qp *qp)
{
	ibv_qp_attr attr{};
	ibv_qp_init_attr init{};

	verbs::check(ibv_query_qp(qp, &attr, IBV_QP_STATE | IBV_QP_RQ_PSN, &init), "ibv_query_qp");
	return attr;
}

int post(ibv_qp *qp, ibv_send_wr &wr)
{
	ibv_send_wr *bad = nullptr;

	return ibv_post_send(qp, &wr, &bad);
}

int post_receive(ibv_qp *qp, uint64_t id, ibv_sge sge)
{
	ibv_recv_wr wr{id, nullptr, &sge, 1};
	ibv_recv_wr *bad = nullptr;

	return qp->srq ? ibv_post_srq_recv(qp->srq, &wr, &bad) : ibv_post_recv(qp, &wr, &bad);
}
