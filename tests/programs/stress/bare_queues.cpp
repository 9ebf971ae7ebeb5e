// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "bare_queues.hpp"

#include <algorithm>

#include <sys/mman.h>

#include "rove/attributes.hpp"
#include "rove/command.hpp"

using rove::Input;
using rove::Output;

BareQueues::BareQueues(const verbs::Device &device, ibv_qp_type qp_type)
    : type{qp_type}, device_{device}
{
	create_cq();

	const BareRing shared = create_srq();

	create_qp(ends[0], false);
	create_qp(ends[1], true);
	ends[1].recv = shared;
	reconnect();
}

BareQueues::~BareQueues()
{
	const auto destroy = [this](uint32_t opcode, uint32_t handle) {
		// The three requests have one layout, and this response is the longest.
		const ib_uverbs_destroy_cq request{0, handle, 0};
		ib_uverbs_destroy_cq_resp response{};

		rove::command(device_.context.get(), opcode, Input{request}, Output{response});
	};

	for (const End &end : ends)
		destroy(IB_USER_VERBS_CMD_DESTROY_QP, end.handle);
	destroy(IB_USER_VERBS_CMD_DESTROY_SRQ, srq_handle_);
	destroy(IB_USER_VERBS_CMD_DESTROY_CQ, cq_handle_);
	for (const auto mapping : mappings_)
		munmap(mapping.data(), mapping.size());
}

uint8_t *BareQueues::map(const rove_mapping &where)
{
	void *base = mmap(nullptr, where.length, PROT_READ | PROT_WRITE, MAP_SHARED,
			  device_.context->cmd_fd, static_cast<off_t>(where.offset));

	verbs::check(base == MAP_FAILED ? errno : 0, "mmap");
	mappings_.emplace_back(static_cast<uint8_t *>(base), where.length);
	require(std::ranges::all_of(mappings_.back(), std::logical_not{}),
		"a new ring is not zero");
	return mappings_.back().data();
}

void BareQueues::create_cq()
{
	ib_uverbs_create_cq request{};
	ib_uverbs_create_cq_resp response{};
	rove_queue_resp queue{};

	request.cqe = 8 * queue_depth;
	request.comp_channel = -1;
	verbs::check(rove::command(device_.context.get(), IB_USER_VERBS_CMD_CREATE_CQ,
				   Input{request}, Output{response}, {}, Output{queue}),
		     "creating a CQ");
	cq_handle_ = response.cq_handle;
	cq = {map(queue.mapping), queue.ring};
}

BareRing BareQueues::create_srq()
{
	ib_uverbs_create_srq request{};
	ib_uverbs_create_srq_resp response{};
	rove_queue_resp queue{};

	request.pd_handle = device_.pd->handle;
	request.max_wr = queue_depth;
	request.max_sge = queue_sges;
	verbs::check(rove::command(device_.context.get(), IB_USER_VERBS_CMD_CREATE_SRQ,
				   Input{request}, Output{response}, {}, Output{queue}),
		     "creating an SRQ");
	srq_handle_ = response.srq_handle;
	return {map(queue.mapping), queue.ring};
}

void BareQueues::create_qp(End &end, bool shared)
{
	ib_uverbs_create_qp request{};
	ib_uverbs_create_qp_resp response{};
	const rove_create_qp_req cookie{1, 0, 0};
	rove_create_qp_resp queues{};

	request.pd_handle = device_.pd->handle;
	request.send_cq_handle = request.recv_cq_handle = cq_handle_;
	request.srq_handle = srq_handle_;
	request.is_srq = shared;
	request.max_send_wr = request.max_recv_wr = queue_depth;
	request.max_send_sge = request.max_recv_sge = queue_sges;
	request.qp_type = type;
	verbs::check(rove::command(device_.context.get(), IB_USER_VERBS_CMD_CREATE_QP,
				   Input{request}, Output{response}, Input{cookie}, Output{queues}),
		     "creating a QP");

	uint8_t *mapping = map(queues.mapping);

	end = {response.qp_handle,
	       response.qpn,
	       {mapping, queues.send_ring},
	       {mapping, queues.recv_ring}};
}

int BareQueues::modify(const End &end, const ibv_qp_attr &attr, int mask) const
{
	ib_uverbs_modify_qp request{};

	request.qp_handle = end.handle;
	rove::to_kernel(attr, mask, request);
	return rove::command(device_.context.get(), IB_USER_VERBS_CMD_MODIFY_QP, Input{request});
}

void BareQueues::reconnect() const
{
	for (const End &end : ends)
		verbs::check(modify(end, {}, IBV_QP_STATE), "to RESET");
	for (size_t i = 0; i < ends.size(); i++)
		bring_up(device_, type, {device_.gid, ends[1 - i].qpn, 0, IBV_MTU_256, 14},
			 [&](ibv_qp_attr &attr, int mask) { return modify(ends[i], attr, mask); });
}

void BareQueues::ring_doorbell(const End &end) const
{
	ibv_qp qp{};

	qp.context = device_.context.get();
	qp.handle = end.handle;
	verbs::check(rove::ring_doorbell(qp), "the doorbell");
}

bool BareQueues::is_ready(const End &end) const
{
	ib_uverbs_query_qp request{};
	ib_uverbs_query_qp_resp response{};

	request.qp_handle = end.handle;
	verbs::check(rove::command(device_.context.get(), IB_USER_VERBS_CMD_QUERY_QP,
				   Input{request}, Output{response}),
		     "querying a QP");
	return response.qp_state == IBV_QPS_RTS;
}
