// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Polling an extended CQ.
#include "command.hpp"
#include "cq.hpp"
#include "idle_poll.hpp"
#include "owned.hpp"

namespace rove
{
namespace
{

int next_poll(ibv_cq_ex *verbs)
{
	Cq &cq = object_of<Cq>(verbs);
	const std::lock_guard guard{cq.queue.lock()};

	if (const int error = cq.queue.pop_cqe(cq.current))
		return error;
	verbs->status = static_cast<ibv_wc_status>(cq.current.status);
	verbs->wr_id = cq.current.wr_id;
	return 0;
}

void end_poll(ibv_cq_ex *cq)
{
	object_of<Cq>(cq).batch_lock.unlock();
}

int start_poll(ibv_cq_ex *cq, ibv_poll_cq_attr *attr)
{
	if (attr && attr->comp_mask)
		return EINVAL;
	if (object_of<Cq>(cq).queue.should_busy_poll())
		busy_poll(object_of<Cq>(cq).verbs);
	object_of<Cq>(cq).batch_lock.lock();

	const int error = next_poll(cq);

	if (error)
		end_poll(cq);
	after_poll(error != ENOENT);
	return error;
}

const rove_cqe &current_cqe(ibv_cq_ex *cq)
{
	return object_of<Cq>(cq).current;
}

template <typename T> T read_zero(ibv_cq_ex * /*cq*/)
{
	return 0;
}

uint64_t read_wallclock_ns(ibv_cq_ex *cq)
{
	return current_cqe(cq).timestamp_ns + now_ns(CLOCK_REALTIME) - now_ns(CLOCK_MONOTONIC);
}

} // namespace

void enable_extended_polling(ibv_cq_ex &cq)
{
	cq.start_poll = start_poll;
	cq.next_poll = next_poll;
	cq.end_poll = end_poll;
	cq.read_opcode = [](ibv_cq_ex *c) {
		return static_cast<ibv_wc_opcode>(current_cqe(c).opcode);
	};
	cq.read_byte_len = [](ibv_cq_ex *c) { return current_cqe(c).byte_len; };
	cq.read_imm_data = [](ibv_cq_ex *c) { return current_cqe(c).imm_data; };
	cq.read_qp_num = [](ibv_cq_ex *c) { return current_cqe(c).qpn; };
	cq.read_src_qp = [](ibv_cq_ex *c) { return current_cqe(c).src_qpn; };
	cq.read_wc_flags = [](ibv_cq_ex *c) { return wc_flags_of(current_cqe(c)); };
	cq.read_sl = [](ibv_cq_ex *c) { return service_level_of(current_cqe(c)); };
	cq.read_completion_ts = [](ibv_cq_ex *c) -> uint64_t {
		return current_cqe(c).timestamp_ns;
	};
	cq.read_completion_wallclock_ns = read_wallclock_ns;
	cq.read_vendor_err = [](ibv_cq_ex *c) -> uint32_t { return current_cqe(c).reason; };
	cq.read_slid = read_zero<uint32_t>;
	cq.read_dlid_path_bits = read_zero<uint8_t>;
}

} // namespace rove
