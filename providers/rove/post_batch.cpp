// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The ibv_wr_*() calls. They return nothing, so the first error is kept for ibv_wr_complete(),
// which then posts none of the batch.
#include "command.hpp"
#include "owned.hpp"
#include "qp.hpp"
#include "wqe.hpp"

namespace rove
{
namespace
{

// Runs change(entry, room) on the request being built.
template <typename Change> void amend(ibv_qp_ex *verbs, const Change &change)
{
	Qp &qp = object_of<Qp>(verbs);

	if (!qp.batch_error)
		qp.batch_error =
			qp.building ? change(*qp.building, qp.queues.send.room<rove_send_wqe>()) :
				      EINVAL;
}

void begin(ibv_qp_ex *verbs, ibv_wr_opcode opcode, ibv_send_wr wr = {})
{
	Qp &qp = object_of<Qp>(verbs);

	if (qp.batch_error)
		return;
	qp.building = qp.queues.send.stage<rove_send_wqe>(qp.batch_error);
	qp.queues.send.keep();
	wr.wr_id = verbs->wr_id;
	wr.opcode = opcode;
	wr.send_flags = verbs->wr_flags;
	amend(verbs, [&](rove_send_wqe &wqe, size_t) {
		return encode_operation(wr, verbs->qp_base.qp_type, wqe);
	});
}

void begin_remote(ibv_qp_ex *qp, ibv_wr_opcode opcode, uint32_t rkey, uint64_t address,
		  __be32 immediate = 0)
{
	ibv_send_wr wr{};

	wr.imm_data = immediate;
	wr.wr.rdma = {address, rkey};
	begin(qp, opcode, wr);
}

void begin_atomic(ibv_qp_ex *qp, ibv_wr_opcode opcode, uint32_t rkey, uint64_t address,
		  uint64_t compare_add, uint64_t swap)
{
	ibv_send_wr wr{};

	wr.wr.atomic = {address, compare_add, swap, rkey};
	begin(qp, opcode, wr);
}

void bind_mw(ibv_qp_ex *qp, ibv_mw *mw, uint32_t rkey, const ibv_mw_bind_info *info)
{
	ibv_send_wr wr{};

	wr.bind_mw = {mw->type == IBV_MW_TYPE_2 ? mw : nullptr, rkey, *info};
	begin(qp, IBV_WR_BIND_MW, wr);
}

// An ibv_send_wr cannot hold these two. They begin as a READ, which the same QPs can do.
void atomic_write(ibv_qp_ex *qp, uint32_t rkey, uint64_t address, const void *value)
{
	begin_remote(qp, IBV_WR_RDMA_READ, rkey, address);
	amend(qp, [=](rove_send_wqe &wqe, size_t room) {
		wqe.opcode = ROVE_WR_ATOMIC_WRITE;
		return append_inline(value, sizeof(uint64_t), wqe, room);
	});
}

void flush(ibv_qp_ex *qp, uint32_t rkey, uint64_t address, size_t length, uint8_t placement,
	   uint8_t selectivity)
{
	begin(qp, IBV_WR_RDMA_READ);
	amend(qp, [=](rove_send_wqe &wqe, size_t) {
		wqe.opcode = ROVE_WR_FLUSH;
		wqe.flush = {address, rkey, placement, selectivity, 0, length};
		return 0;
	});
}

void set_sge_list(ibv_qp_ex *qp, size_t count, const ibv_sge *sges)
{
	amend(qp, [=](rove_send_wqe &wqe, size_t room) {
		// Programs call a setter for every request, even one that has its data already.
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
	amend(qp, [=](rove_send_wqe &wqe, size_t room) {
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
	amend(qp, [=](rove_send_wqe &wqe, size_t) {
		if (!ah || qp->qp_base.qp_type != IBV_QPT_UD)
			return EINVAL;
		encode_destination(ah, qpn, qkey, wqe);
		return 0;
	});
}

void set_xrc_srqn(ibv_qp_ex *qp, uint32_t srqn)
{
	amend(qp, [=](rove_send_wqe &wqe, size_t) {
		wqe.srqn = srqn;
		return 0;
	});
}

void start(ibv_qp_ex *verbs)
{
	Qp &qp = object_of<Qp>(verbs);

	qp.queues.send.lock().lock();
	qp.building = nullptr;
	qp.batch_error = may_send(verbs->qp_base) ? 0 : EINVAL;
}

void abort(ibv_qp_ex *verbs)
{
	WorkQueue &queue = object_of<Qp>(verbs).queues.send;

	queue.discard();
	queue.lock().unlock();
}

int complete(ibv_qp_ex *verbs)
{
	Qp &qp = object_of<Qp>(verbs);

	if (const int error = qp.batch_error) {
		abort(verbs);
		return error;
	}

	const bool doorbell = qp.queues.send.publish();

	qp.queues.send.lock().unlock();
	return doorbell ? ring_doorbell(verbs->qp_base) : 0;
}

void set_operations(ibv_qp_ex &qp)
{
	qp.wr_send = [](ibv_qp_ex *q) { begin(q, IBV_WR_SEND); };
	qp.wr_send_imm = [](ibv_qp_ex *q, __be32 imm) {
		begin_remote(q, IBV_WR_SEND_WITH_IMM, 0, 0, imm);
	};
	// The key to invalidate shares its field with the immediate data.
	qp.wr_send_inv = [](ibv_qp_ex *q, uint32_t key) {
		begin_remote(q, IBV_WR_SEND_WITH_INV, 0, 0, key);
	};
	qp.wr_local_inv = [](ibv_qp_ex *q, uint32_t key) {
		begin_remote(q, IBV_WR_LOCAL_INV, 0, 0, key);
	};
	qp.wr_rdma_write = [](ibv_qp_ex *q, uint32_t rkey, uint64_t address) {
		begin_remote(q, IBV_WR_RDMA_WRITE, rkey, address);
	};
	qp.wr_rdma_write_imm = [](ibv_qp_ex *q, uint32_t rkey, uint64_t address, __be32 imm) {
		begin_remote(q, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address, imm);
	};
	qp.wr_rdma_read = [](ibv_qp_ex *q, uint32_t rkey, uint64_t address) {
		begin_remote(q, IBV_WR_RDMA_READ, rkey, address);
	};
	qp.wr_atomic_fetch_add = [](ibv_qp_ex *q, uint32_t rkey, uint64_t address, uint64_t add) {
		begin_atomic(q, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, address, add, 0);
	};
	qp.wr_atomic_cmp_swp = [](ibv_qp_ex *q, uint32_t rkey, uint64_t address, uint64_t compare,
				  uint64_t swap) {
		begin_atomic(q, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, address, compare, swap);
	};
	qp.wr_bind_mw = bind_mw;
}

} // namespace

uint64_t send_operations_of(ibv_qp_type type)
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

	set_operations(verbs);
	verbs.wr_set_sge = set_sge;
	verbs.wr_set_sge_list = set_sge_list;
	verbs.wr_set_inline_data = set_inline_data;
	verbs.wr_set_inline_data_list = set_inline_data_list;
	verbs.wr_set_ud_addr = set_ud_addr;
	verbs.wr_set_xrc_srqn = set_xrc_srqn;
	verbs.wr_start = start;
	verbs.wr_complete = complete;
	verbs.wr_abort = abort;
	qp.base.mark_extended(atomic_write, flush);
}

} // namespace rove
