// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "wqe.hpp"

#include <cstring>
#include <span>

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

int copy_sges(const ibv_sge *sges, int count, void *to, size_t room)
{
	if (count < 0 || static_cast<size_t>(count) > room / sizeof(rove_sge))
		return EINVAL;
	if (count)
		std::memcpy(to, sges, count * sizeof(rove_sge));
	return 0;
}

int copy_inline(const ibv_send_wr &wr, rove_send_wqe &wqe, size_t room)
{
	auto *data = reinterpret_cast<std::byte *>(&wqe + 1);
	size_t length = 0;

	if (wr.num_sge < 0)
		return EINVAL;
	for (const ibv_sge &sge : std::span{wr.sg_list, static_cast<size_t>(wr.num_sge)}) {
		if (sge.length > room - length)
			return EINVAL;
		if (sge.length)
			std::memcpy(
				data + length,
				reinterpret_cast<const void *>(static_cast<uintptr_t>(sge.addr)),
				sge.length);
		length += sge.length;
	}
	wqe.count = length;
	return 0;
}

int encode_datagram(const ibv_send_wr &wr, rove_send_wqe &wqe)
{
	if ((wr.opcode != IBV_WR_SEND && wr.opcode != IBV_WR_SEND_WITH_IMM) || !wr.wr.ud.ah)
		return EINVAL;
	wqe.datagram = {object_of<Ah>(wr.wr.ud.ah).id, wr.wr.ud.remote_qpn, wr.wr.ud.remote_qkey};
	return 0;
}

int encode_connected(const ibv_send_wr &wr, rove_send_wqe &wqe)
{
	const bool is_inline = wr.send_flags & IBV_SEND_INLINE;

	switch (wr.opcode) {
	case IBV_WR_SEND:
	case IBV_WR_SEND_WITH_IMM:
		return 0;
	case IBV_WR_RDMA_WRITE:
	case IBV_WR_RDMA_WRITE_WITH_IMM:
	case IBV_WR_RDMA_READ:
		wqe.remote.addr = wr.wr.rdma.remote_addr;
		wqe.remote.rkey = wr.wr.rdma.rkey;
		return is_inline && wr.opcode == IBV_WR_RDMA_READ ? EINVAL : 0;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		wqe.remote.addr = wr.wr.atomic.remote_addr;
		wqe.remote.rkey = wr.wr.atomic.rkey;
		wqe.remote.compare_add = wr.wr.atomic.compare_add;
		wqe.remote.swap = wr.wr.atomic.swap;
		return is_inline ? EINVAL : 0;
	default:
		return EINVAL;
	}
}

} // namespace

int encode_send(const ibv_send_wr &wr, ibv_qp_type type, rove_send_wqe &wqe, size_t room)
{
	if (wr.send_flags & ~known_flags)
		return EINVAL;

	wqe = {};
	wqe.wr_id = wr.wr_id;
	wqe.opcode = wr.opcode;
	wqe.flags = wr.send_flags;
	wqe.imm_data = wr.imm_data;
	if (const int error =
		    type == IBV_QPT_UD ? encode_datagram(wr, wqe) : encode_connected(wr, wqe))
		return error;

	if (wr.send_flags & IBV_SEND_INLINE)
		return copy_inline(wr, wqe, room);
	wqe.count = wr.num_sge;
	return copy_sges(wr.sg_list, wr.num_sge, &wqe + 1, room);
}

int encode_recv(const ibv_recv_wr &wr, rove_recv_wqe &wqe, size_t room)
{
	wqe = {};
	wqe.wr_id = wr.wr_id;
	wqe.num_sge = wr.num_sge;
	return copy_sges(wr.sg_list, wr.num_sge, &wqe + 1, room);
}

} // namespace rove
