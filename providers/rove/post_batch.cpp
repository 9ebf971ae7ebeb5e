// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The ibv_wr_*() calls. They return nothing, so the first error is kept for ibv_wr_complete(),
// which then posts none of the batch.
#include "command.hpp"
#include "owned.hpp"
#include "qp.hpp"
#include "refusals.hpp"
#include "wqe.hpp"

namespace rove
{
namespace
{

// Calls change(wqe, room) on the WQE being built, unless the batch has failed already.
template <typename Change> void update_wqe(ibv_qp_ex *verbs, const Change &change)
{
	Qp &qp = object_of<Qp>(verbs);

	if (!qp.batch_error)
		qp.batch_error = qp.current_wqe ? change(*qp.current_wqe,
							 qp.queues.send.room<rove_send_wqe>()) :
						  EINVAL;
}

void begin_wqe(ibv_qp_ex *verbs, ibv_wr_opcode opcode, ibv_send_wr wr = {})
{
	Qp &qp = object_of<Qp>(verbs);

	if (qp.batch_error)
		return;
	qp.current_wqe = qp.queues.send.next_slot<rove_send_wqe>(qp.batch_error);
	qp.queues.send.stage_slot();
	wr.wr_id = verbs->wr_id;
	wr.opcode = opcode;
	wr.send_flags = verbs->wr_flags;
	update_wqe(verbs, [&](rove_send_wqe &wqe, size_t) {
		return encode_operation(wr, verbs->qp_base.qp_type, wqe);
	});
}

void begin_remote_wqe(ibv_qp_ex *qp, ibv_wr_opcode opcode, uint32_t rkey, uint64_t address,
		      __be32 immediate = 0)
{
	ibv_send_wr wr{};

	wr.imm_data = immediate;
	wr.wr.rdma = {address, rkey};
	begin_wqe(qp, opcode, wr);
}

void begin_atomic_wqe(ibv_qp_ex *qp, ibv_wr_opcode opcode, uint32_t rkey, uint64_t address,
		      uint64_t compare_add, uint64_t swap)
{
	ibv_send_wr wr{};

	wr.wr.atomic = {address, compare_add, swap, rkey};
	begin_wqe(qp, opcode, wr);
}

void wr_bind_mw(ibv_qp_ex *qp, ibv_mw *mw, uint32_t rkey, const ibv_mw_bind_info *info)
{
	ibv_send_wr wr{};

	wr.bind_mw = {mw->type == IBV_MW_TYPE_2 ? mw : nullptr, rkey, *info};
	begin_wqe(qp, IBV_WR_BIND_MW, wr);
	update_wqe(qp, [=](const rove_send_wqe &wqe, size_t /*room*/) {
		mw->rkey = wqe.bind.key;
		return 0;
	});
}

// An ibv_send_wr cannot describe ATOMIC WRITE or FLUSH. Both are encoded as an RDMA READ, which is
// valid on the same QP types, and then the opcode is replaced.
void wr_atomic_write(ibv_qp_ex *qp, uint32_t rkey, uint64_t address, const void *value)
{
	begin_remote_wqe(qp, IBV_WR_RDMA_READ, rkey, address);
	update_wqe(qp, [=](rove_send_wqe &wqe, size_t room) {
		wqe.opcode = ROVE_WR_ATOMIC_WRITE;
		return append_inline(value, sizeof(uint64_t), wqe, room);
	});
}

void wr_flush(ibv_qp_ex *qp, uint32_t rkey, uint64_t address, size_t length, uint8_t placement,
	      uint8_t selectivity)
{
	begin_wqe(qp, IBV_WR_RDMA_READ);
	update_wqe(qp, [=](rove_send_wqe &wqe, size_t) {
		wqe.opcode = ROVE_WR_FLUSH;
		wqe.flush = {address, rkey, placement, selectivity, 0, length};
		return 0;
	});
}

void set_sge_list(ibv_qp_ex *qp, size_t count, const ibv_sge *sges)
{
	update_wqe(qp, [=](rove_send_wqe &wqe, size_t room) {
		// Some programs set an SGE on every request. An ATOMIC WRITE has its data inline
		// already, so the SGE is ignored.
		return wqe.opcode == ROVE_WR_ATOMIC_WRITE ? 0 :
							    encode_sges({sges, count}, wqe, room);
	});
}

void set_sge(ibv_qp_ex *qp, uint32_t lkey, uint64_t address, uint32_t length)
{
	const ibv_sge sge{address, length, lkey};

	set_sge_list(qp, 1, &sge);
}

void set_inline_data(ibv_qp_ex *qp, void *data, size_t length)
{
	update_wqe(qp, [=](rove_send_wqe &wqe, size_t room) {
		return append_inline(data, length, wqe, room);
	});
}

void set_inline_data_list(ibv_qp_ex *qp, size_t count, const ibv_data_buf *buffers)
{
	for (const ibv_data_buf &buffer : std::span{buffers, count})
		set_inline_data(qp, buffer.addr, buffer.length);
}

void set_ud_addr(ibv_qp_ex *qp, ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	update_wqe(qp, [=](rove_send_wqe &wqe, size_t) {
		if (!ah || qp->qp_base.qp_type != IBV_QPT_UD)
			return EINVAL;
		encode_destination(ah, qpn, qkey, wqe);
		return 0;
	});
}

void set_xrc_srqn(ibv_qp_ex *qp, uint32_t srqn)
{
	update_wqe(qp, [=](rove_send_wqe &wqe, size_t) {
		wqe.srqn = srqn;
		return 0;
	});
}

void wr_start(ibv_qp_ex *verbs)
{
	Qp &qp = object_of<Qp>(verbs);

	qp.queues.send.lock().lock();
	qp.current_wqe = nullptr;
	qp.batch_error = may_send(verbs->qp_base) ? 0 : EINVAL;
}

void wr_abort(ibv_qp_ex *verbs)
{
	WorkQueue &queue = object_of<Qp>(verbs).queues.send;

	queue.discard();
	queue.lock().unlock();
}

int wr_complete(ibv_qp_ex *verbs)
{
	Qp &qp = object_of<Qp>(verbs);

	if (const int error = qp.batch_error) {
		wr_abort(verbs);
		explain_post(qp, static_cast<const ibv_send_wr *>(nullptr), error);
		return error;
	}

	const bool doorbell = qp.queues.send.publish();

	qp.queues.send.lock().unlock();
	return doorbell ? ring_doorbell(verbs->qp_base) : 0;
}

void set_wr_builders(ibv_qp_ex &qp)
{
	qp.wr_send = [](ibv_qp_ex *q) { begin_wqe(q, IBV_WR_SEND); };
	qp.wr_send_imm = [](ibv_qp_ex *q, __be32 imm) {
		begin_remote_wqe(q, IBV_WR_SEND_WITH_IMM, 0, 0, imm);
	};
	// The key to invalidate shares its field with the immediate data.
	qp.wr_send_inv = [](ibv_qp_ex *q, uint32_t key) {
		begin_remote_wqe(q, IBV_WR_SEND_WITH_INV, 0, 0, key);
	};
	qp.wr_local_inv = [](ibv_qp_ex *q, uint32_t key) {
		begin_remote_wqe(q, IBV_WR_LOCAL_INV, 0, 0, key);
	};
	qp.wr_rdma_write = [](ibv_qp_ex *q, uint32_t rkey, uint64_t address) {
		begin_remote_wqe(q, IBV_WR_RDMA_WRITE, rkey, address);
	};
	qp.wr_rdma_write_imm = [](ibv_qp_ex *q, uint32_t rkey, uint64_t address, __be32 imm) {
		begin_remote_wqe(q, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address, imm);
	};
	qp.wr_rdma_read = [](ibv_qp_ex *q, uint32_t rkey, uint64_t address) {
		begin_remote_wqe(q, IBV_WR_RDMA_READ, rkey, address);
	};
	qp.wr_atomic_fetch_add = [](ibv_qp_ex *q, uint32_t rkey, uint64_t address, uint64_t add) {
		begin_atomic_wqe(q, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, address, add, 0);
	};
	qp.wr_atomic_cmp_swp = [](ibv_qp_ex *q, uint32_t rkey, uint64_t address, uint64_t compare,
				  uint64_t swap) {
		begin_atomic_wqe(q, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, address, compare, swap);
	};
	qp.wr_bind_mw = wr_bind_mw;
}

} // namespace

uint64_t supported_send_ops(ibv_qp_type type)
{
	constexpr uint64_t datagram = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
	constexpr uint64_t connected = datagram | IBV_QP_EX_WITH_RDMA_WRITE |
				       IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
				       IBV_QP_EX_WITH_LOCAL_INV | IBV_QP_EX_WITH_BIND_MW;
	constexpr uint64_t reliable = connected | IBV_QP_EX_WITH_SEND_WITH_INV |
				      IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
				      IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;

	switch (type) {
	case IBV_QPT_UD:
		return datagram;
	case IBV_QPT_UC:
		return connected;
	case IBV_QPT_RC:
	case IBV_QPT_XRC_SEND:
		return reliable | libibverbs::Qp::later_operations();
	default:
		return 0;
	}
}

void enable_extended_posting(Qp &qp)
{
	ibv_qp_ex &verbs = qp.base.extended;

	set_wr_builders(verbs);
	verbs.wr_set_sge = set_sge;
	verbs.wr_set_sge_list = set_sge_list;
	verbs.wr_set_inline_data = set_inline_data;
	verbs.wr_set_inline_data_list = set_inline_data_list;
	verbs.wr_set_ud_addr = set_ud_addr;
	verbs.wr_set_xrc_srqn = set_xrc_srqn;
	verbs.wr_start = wr_start;
	verbs.wr_complete = wr_complete;
	verbs.wr_abort = wr_abort;
	qp.base.mark_extended(wr_atomic_write, wr_flush);
}

} // namespace rove
