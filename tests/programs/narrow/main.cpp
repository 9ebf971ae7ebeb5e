// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A 32-bit program, which sends itself a datagram through the rings of a 64-bit kernel. There is
// no 32-bit libibverbs to hand, so it gives the commands itself.
//
// usage: rove-narrow /dev/infiniband/uverbsN GID_INDEX GID
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <arpa/inet.h>
#include <fcntl.h>
#include <rove/abi.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rove/command.hpp"
#include "rove/libibverbs.hpp"
#include "rove/ring.hpp"

bool rove::libibverbs::may_destroy_after_removal()
{
	return false;
}

namespace
{

using rove::Input;
using rove::Method;
using rove::Output;

constexpr uint64_t receive_id = 0x1122334455667788;
constexpr uint64_t cookie = 0x8877665544332211;
constexpr uint32_t qkey = 7;
constexpr size_t grh_size = 40;

ibv_context context;

void require(bool holds, const char *what)
{
	if (!holds) {
		std::fprintf(stderr, "rove-narrow: %s has failed\n", what);
		std::exit(1);
	}
}

template <typename Response, typename Request>
Response give(uint32_t opcode, const Request &request, Input in = {}, Output out = {})
{
	Response response{};

	require(!rove::command(&context, opcode, Input{request}, Output{response}, in, out),
		"a command");
	return response;
}

rove::Ring map(const rove_mapping &where, const rove_ring_layout &layout)
{
	void *base = mmap(nullptr, where.length, PROT_READ | PROT_WRITE, MAP_SHARED, context.cmd_fd,
			  static_cast<off_t>(where.offset));
	rove::Ring ring;

	require(base != MAP_FAILED, "mmap");
	ring.attach(base, layout);
	return ring;
}

void bring_up(uint32_t handle)
{
	for (const auto &[state, mask] :
	     {std::pair<ibv_qp_state, int>{IBV_QPS_INIT,
					   IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY},
	      {IBV_QPS_RTR, 0},
	      {IBV_QPS_RTS, IBV_QP_SQ_PSN}}) {
		ib_uverbs_modify_qp request{};

		request.qp_handle = handle;
		request.attr_mask = IBV_QP_STATE | mask;
		request.qp_state = state;
		request.port_num = 1;
		request.qkey = qkey;
		require(!rove::command(&context, IB_USER_VERBS_CMD_MODIFY_QP, Input{request}),
			"a change of state");
	}
}

uint32_t create_ah(uint32_t pd, const char *gid_index, const char *gid)
{
	ib_uverbs_create_ah request{};
	rove_create_ah_resp response{};

	request.pd_handle = pd;
	request.attr.is_global = request.attr.port_num = 1;
	request.attr.grh.sgid_index = std::atoi(gid_index);
	require(inet_pton(AF_INET6, gid, request.attr.grh.dgid) == 1, "reading the GID");
	give<ib_uverbs_create_ah_resp>(IB_USER_VERBS_CMD_CREATE_AH, request, {}, Output{response});
	return response.id;
}

struct Queues {
	explicit Queues(uint32_t pd)
	{
		ib_uverbs_create_qp request{};
		const rove_create_qp_req driver_request{cookie, 0, 0};
		rove_queue_resp one{};
		rove_create_qp_resp two{};

		request.pd_handle = pd;
		request.send_cq_handle = request.recv_cq_handle =
			give<ib_uverbs_create_cq_resp>(IB_USER_VERBS_CMD_CREATE_CQ,
						       ib_uverbs_create_cq{0, 0, 4, 0, -1, 0}, {},
						       Output{one})
				.cq_handle;
		request.qp_type = IBV_QPT_UD;
		qp = give<ib_uverbs_create_qp_resp>(IB_USER_VERBS_CMD_CREATE_QP, request,
						    Input{driver_request}, Output{two});
		cq = map(one.mapping, one.ring);
		send = map(two.mapping, two.send_ring);
		recv = map(two.mapping, two.recv_ring);
		bring_up(qp.qp_handle);
	}

	ib_uverbs_create_qp_resp qp{};
	rove::Ring cq;
	rove::Ring send;
	rove::Ring recv;
};

template <typename Wqe> void post(const rove::Ring &ring, const Wqe &wqe, const rove_sge &sge)
{
	ring.slot<Wqe>(0) = wqe;
	std::memcpy(&ring.slot<Wqe>(0) + 1, &sge, sizeof(sge));
	ring.tail() = 1;
}

} // namespace

int main(int argc, char **argv)
{
	static char memory[128] = "narrow";
	const auto address = uint64_t{reinterpret_cast<uintptr_t>(memory)};

	require(argc == 4 && (context.cmd_fd = open(argv[1], O_RDWR)) >= 0, "opening the device");

	Method get{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT};

	require(!get.call(&context), "making a context");

	const uint32_t pd =
		give<ib_uverbs_alloc_pd_resp>(IB_USER_VERBS_CMD_ALLOC_PD, ib_uverbs_alloc_pd{})
			.pd_handle;
	const uint32_t key =
		give<ib_uverbs_reg_mr_resp>(IB_USER_VERBS_CMD_REG_MR,
					    ib_uverbs_reg_mr{0, address, sizeof(memory), address,
							     pd, IBV_ACCESS_LOCAL_WRITE})
			.lkey;
	const Queues queues{pd};
	rove_send_wqe send{};
	ibv_qp doorbell{};

	send.opcode = IBV_WR_SEND;
	send.count = 1;
	send.datagram = {create_ah(pd, argv[2], argv[3]), queues.qp.qpn, qkey, 0, {}};
	post(queues.recv, rove_recv_wqe{receive_id, 1, 0}, {address + 64, 64, key});
	post(queues.send, send, {address, 7, key});
	doorbell.context = &context;
	doorbell.handle = queues.qp.qp_handle;
	require(!rove::ring_doorbell(doorbell), "the doorbell");
	while (!queues.cq.tail())
		usleep(1000);

	const auto &cqe = queues.cq.slot<rove_cqe>(0);

	require(cqe.wr_id == receive_id && cqe.qp_cookie == cookie && !cqe.status &&
			cqe.qpn == queues.qp.qpn && cqe.byte_len == grh_size + 7,
		"the completion");
	std::printf("%zu bits: %s\n", 8 * sizeof(void *), memory + 64 + grh_size);
}
