// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Polling an extended CQ, which stays locked from a successful start to the end.
#include "clock.hpp"
#include "cq.hpp"
#include "owned.hpp"

namespace rove
{
namespace
{

int next_poll(ibv_cq_ex *verbs)
{
	Cq &cq = object_of<Cq>(verbs);

	if (const int error = cq.queue.take(cq.current))
		return error;
	verbs->status = static_cast<ibv_wc_status>(cq.current.status);
	verbs->wr_id = cq.current.wr_id;
	return 0;
}

void end_poll(ibv_cq_ex *cq)
{
	object_of<Cq>(cq).queue.lock().unlock();
}

int start_poll(ibv_cq_ex *cq, ibv_poll_cq_attr *attr)
{
	if (attr && attr->comp_mask)
		return EINVAL;
	object_of<Cq>(cq).queue.lock().lock();

	const int error = next_poll(cq);

	if (error)
		end_poll(cq);
	return error;
}

const rove_cqe &current(ibv_cq_ex *cq)
{
	return object_of<Cq>(cq).current;
}

template <typename T> T nothing(ibv_cq_ex * /*cq*/)
{
	return 0;
}

uint64_t read_wallclock_ns(ibv_cq_ex *cq)
{
	return current(cq).timestamp_ns + now_ns(CLOCK_REALTIME) - now_ns(CLOCK_MONOTONIC);
}

} // namespace

void enable_extended_polling(ibv_cq_ex &cq)
{
	cq.start_poll = start_poll;
	cq.next_poll = next_poll;
	cq.end_poll = end_poll;
	cq.read_opcode = [](ibv_cq_ex *c) { return static_cast<ibv_wc_opcode>(current(c).opcode); };
	cq.read_byte_len = [](ibv_cq_ex *c) { return current(c).byte_len; };
	cq.read_imm_data = [](ibv_cq_ex *c) { return current(c).imm_data; };
	cq.read_qp_num = [](ibv_cq_ex *c) { return current(c).qpn; };
	cq.read_src_qp = [](ibv_cq_ex *c) { return current(c).src_qpn; };
	cq.read_wc_flags = [](ibv_cq_ex *c) { return wc_flags_of(current(c)); };
	cq.read_sl = [](ibv_cq_ex *c) { return service_level_of(current(c)); };
	cq.read_completion_ts = [](ibv_cq_ex *c) -> uint64_t { return current(c).timestamp_ns; };
	cq.read_completion_wallclock_ns = read_wallclock_ns;
	cq.read_vendor_err = nothing<uint32_t>;
	cq.read_slid = nothing<uint32_t>;
	cq.read_dlid_path_bits = nothing<uint8_t>;
}

} // namespace rove
