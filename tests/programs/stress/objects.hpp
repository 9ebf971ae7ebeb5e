// SPDX-License-Identifier: GPL-2.0-only OR MIT
// QPs of every type, and the objects that only some of them need. Failures throw.
#pragma once

#include "stress.hpp"

// libibverbs has these two as static functions, which no shared type can name.
inline int close_xrcd(ibv_xrcd *xrcd)
{
	return ibv_close_xrcd(xrcd);
}

inline int dealloc_mw(ibv_mw *mw)
{
	return ibv_dealloc_mw(mw);
}

using Cq = verbs::Handle<ibv_cq, ibv_destroy_cq>;
using Qp = verbs::Handle<ibv_qp, ibv_destroy_qp>;
using Srq = verbs::Handle<ibv_srq, ibv_destroy_srq>;
using Xrcd = verbs::Handle<ibv_xrcd, close_xrcd>;
using Ah = verbs::Handle<ibv_ah, ibv_destroy_ah>;
using Mw = verbs::Handle<ibv_mw, dealloc_mw>;

constexpr uint32_t qkey = 0x1234;
constexpr uint32_t queue_depth = 16;
constexpr uint32_t queue_sges = 4;

struct Destination {
	ibv_gid gid;
	uint32_t qpn;
	uint32_t psn = 0;
	ibv_mtu mtu = IBV_MTU_1024;
	uint8_t timeout = 18;
};

Cq make_cq(const verbs::Device &device, int entries);
Xrcd make_xrcd(const verbs::Device &device);
// An XRC one, if it has a domain and a CQ.
Srq make_srq(const verbs::Device &device, ibv_xrcd *xrcd = nullptr, ibv_cq *cq = nullptr);
Ah make_ah(const verbs::Device &device, const ibv_gid &gid);
Mw make_mw(const verbs::Device &device, ibv_mw_type type);
Qp make_qp(const verbs::Device &device, ibv_qp_type type, ibv_cq *cq, ibv_srq *srq = nullptr,
	   ibv_xrcd *xrcd = nullptr);

// From RESET to RTS. `modify` is given each step's attributes and mask, and returns an errno.
void bring_up(const verbs::Device &device, ibv_qp_type type, const Destination &to,
	      const std::function<int(ibv_qp_attr &, int)> &modify);
void bring_up(const verbs::Device &device, ibv_qp *qp, const Destination &to);
int change_state(ibv_qp *qp, ibv_qp_state state);
ibv_qp_attr query(ibv_qp *qp);

// These return post's errno. A receive goes to the QP's shared queue, if it has one.
int post(ibv_qp *qp, ibv_send_wr &wr);
int post_receive(ibv_qp *qp, uint64_t id, ibv_sge sge);
