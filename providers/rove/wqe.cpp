// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "wqe.hpp"

#include <cstring>

#include "owned.hpp"

namespace rove
{
namespace
{

static_assert(sizeof(ibv_sge) == sizeof(rove_sge) &&
	      offsetof(ibv_sge, length) == offsetof(rove_sge, length) &&
	      offsetof(ibv_sge, lkey) == offsetof(rove_sge, key));
static_assert(int{IBV_SEND_FENCE} == ROVE_SEND_FENCE &&
	      int{IBV_SEND_SIGNALED} == ROVE_SEND_SIGNALED &&
	      int{IBV_SEND_SOLICITED} == ROVE_SEND_SOLICITED &&
	      int{IBV_SEND_INLINE} == ROVE_SEND_INLINE);

constexpr unsigned known_flags =
	IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE;

int copy_sges(const ibv_sge *sges, size_t count, void *to, size_t room)
{
	if (count > room / sizeof(rove_sge))
		return EINVAL;
	if (count)
		std::memcpy(to, sges, count * sizeof(rove_sge));
	return 0;
}

bool supports_opcode(ibv_qp_type type, ibv_wr_opcode opcode)
{
	switch (opcode) {
	case IBV_WR_SEND:
	case IBV_WR_SEND_WITH_IMM:
		return true;
	case IBV_WR_RDMA_WRITE:
	case IBV_WR_RDMA_WRITE_WITH_IMM:
	case IBV_WR_LOCAL_INV:
	case IBV_WR_BIND_MW:
		return type != IBV_QPT_UD;
	case IBV_WR_SEND_WITH_INV:
	case IBV_WR_RDMA_READ:
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return type != IBV_QPT_UD && type != IBV_QPT_UC;
	default:
		return false;
	}
}

bool is_atomic(unsigned opcode)
{
	return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

// The program chooses only the low byte of a window's key. The rest identifies the window.
int encode_bind(const ibv_send_wr &wr, rove_send_bind &bind)
{
	const ibv_mw_bind_info &info = wr.bind_mw.bind_info;

	if (!wr.bind_mw.mw || (!info.mr && info.length))
		return EINVAL;
	bind.addr = info.addr;
	bind.length = info.length;
	bind.key = (wr.bind_mw.mw->rkey & ~0xffU) | (wr.bind_mw.rkey & 0xffU);
	bind.mr_key = info.mr ? info.mr->lkey : 0;
	bind.access = info.mw_access_flags;
	return 0;
}

int encode_data(const ibv_send_wr &wr, rove_send_wqe &wqe, size_t room)
{
	if (wr.num_sge < 0)
		return EINVAL;

	const std::span<const ibv_sge> sges{wr.sg_list, static_cast<size_t>(wr.num_sge)};

	if (!(wr.send_flags & IBV_SEND_INLINE))
		return encode_sges(sges, wqe, room);
	for (const ibv_sge &sge : sges)
		if (const int error = append_inline(
			    reinterpret_cast<const void *>(static_cast<uintptr_t>(sge.addr)),
			    sge.length, wqe, room))
			return error;
	return 0;
}

} // namespace

int encode_operation(const ibv_send_wr &wr, ibv_qp_type type, rove_send_wqe &wqe)
{
	if ((wr.send_flags & ~known_flags) || !supports_opcode(type, wr.opcode))
		return EINVAL;

	wqe = {};
	wqe.wr_id = wr.wr_id;
	wqe.opcode = wr.opcode;
	wqe.flags = wr.send_flags & ~IBV_SEND_INLINE;
	wqe.imm_data = wr.imm_data;
	if (wr.opcode == IBV_WR_BIND_MW)
		return encode_bind(wr, wqe.bind);
	if (is_atomic(wr.opcode))
		wqe.remote = {wr.wr.atomic.remote_addr, wr.wr.atomic.rkey, 0,
			      wr.wr.atomic.compare_add, wr.wr.atomic.swap};
	else if (type != IBV_QPT_UD)
		wqe.remote = {wr.wr.rdma.remote_addr, wr.wr.rdma.rkey, 0, 0, 0};
	return 0;
}

int encode_sges(std::span<const ibv_sge> sges, rove_send_wqe &wqe, size_t room)
{
	wqe.count = sges.size();
	return copy_sges(sges.data(), sges.size(), &wqe + 1, room);
}

int append_inline(const void *data, size_t length, rove_send_wqe &wqe, size_t room)
{
	if (length > room - wqe.count || wqe.opcode == IBV_WR_RDMA_READ || is_atomic(wqe.opcode))
		return EINVAL;
	if (length)
		std::memcpy(reinterpret_cast<std::byte *>(&wqe + 1) + wqe.count, data, length);
	wqe.flags |= ROVE_SEND_INLINE;
	wqe.count += length;
	return 0;
}

void encode_destination(ibv_ah *ah, uint32_t qpn, uint32_t qkey, rove_send_wqe &wqe)
{
	wqe.datagram = object_of<Ah>(ah).datagram;
	wqe.datagram.qpn = qpn;
	wqe.datagram.qkey = qkey;
	wqe.route = object_of<Ah>(ah).route;
}

int encode_send(const ibv_send_wr &wr, ibv_qp_type type, rove_send_wqe &wqe, size_t room)
{
	if (const int error = encode_operation(wr, type, wqe))
		return error;
	// These two opcodes have no SGEs, and programs may leave sg_list and num_sge uninitialized.
	if (wr.opcode == IBV_WR_BIND_MW || wr.opcode == IBV_WR_LOCAL_INV)
		return 0;

	if (type == IBV_QPT_XRC_SEND)
		wqe.srqn = wr.qp_type.xrc.remote_srqn;
	if (type == IBV_QPT_UD) {
		if (!wr.wr.ud.ah)
			return EINVAL;
		encode_destination(wr.wr.ud.ah, wr.wr.ud.remote_qpn, wr.wr.ud.remote_qkey, wqe);
	}
	return encode_data(wr, wqe, room);
}

int encode_recv(const ibv_recv_wr &wr, rove_recv_wqe &wqe, size_t room)
{
	wqe = {};
	wqe.wr_id = wr.wr_id;
	wqe.num_sge = wr.num_sge;
	return copy_sges(wr.sg_list, wr.num_sge, &wqe + 1, room);
}

} // namespace rove
