// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Gives the kernel commands that are right but for a word or two, or whose buffers are wrong.
#include <cstring>

#include <arpa/inet.h>
#include <rove/abi.h>
#include <sys/mman.h>

#include "objects.hpp"
#include "rove/attributes.hpp"
#include "rove/command.hpp"

namespace
{

using rove::Input;
using rove::Output;

constexpr uint64_t commands_in_a_context = 200;

// A context of its own, which closing must rid of whatever the commands have made.
class Commander
{
public:
	Commander(const Job &job, Random &random) : random_{random}, device_{job.first} {}

	void give_some()
	{
		make_queues();
		change_queues();
		make_and_change_keys();
		give_others();
	}

	uint64_t accepted = 0;
	uint64_t refused = 0;

private:
	// Returns the first word of the response, which is the handle of what was made.
	template <typename Request>
	uint32_t give(uint32_t opcode, const Request &request, uint32_t fallback = 0)
	{
		std::array<uint32_t, sizeof(Request) / 4> words;
		std::array<uint32_t, 64> response{};
		std::array<uint32_t, 16> driver_request{};
		std::array<uint32_t, 16> driver_response{};
		Input driver_in{driver_request.data(), 0};
		Output driver_out{driver_response};

		std::memcpy(words.data(), &request, sizeof(words));
		// Each is either small, or just past a limit. What lies between takes too long.
		for (uint32_t count = random_.below(3); count; count--)
			words[random_.below(words.size())] =
				random_.among({0U, 1U, random_.below(16), 33U, 513U, 0x101U,
					       0x400001U, 0x7fffffffU, 0x80000000U, 0xffffffffU});
		if (opcode == IB_USER_VERBS_CMD_CREATE_QP)
			driver_in.size = sizeof(rove_create_qp_req);
		if (opcode == IB_USER_VERBS_CMD_RESIZE_CQ ||
		    (opcode == IB_USER_VERBS_CMD_MODIFY_SRQ && !random_.one_in(4))) {
			driver_in.size = sizeof(rove_resize_req);
			driver_request[0] =
				random_.one_in(4) ? random_.below(ROVE_RESIZE_CANCEL + 2) : step_;
		}
		if (random_.one_in(8))
			driver_in.size = random_.among<size_t>({8, 64, 4, 0});
		if (random_.one_in(16))
			driver_request[random_.below(driver_request.size())] = 1;
		if (random_.one_in(16))
			driver_out.size = random_.below(driver_out.size);
		if (random_.one_in(8))
			driver_out.data = reinterpret_cast<void *>(1);

		const int error = rove::command(device_.context.get(), opcode, Input{words},
						Output{response}, driver_in, driver_out);

		(error ? refused : accepted)++;
		return error ? fallback : response[0];
	}

	void make_queues()
	{
		ib_uverbs_create_cq cq{};
		ib_uverbs_create_xsrq srq{};
		ib_uverbs_create_qp qp{};

		cq.cqe = 8;
		cq.comp_channel = -1;
		cq_ = give(IB_USER_VERBS_CMD_CREATE_CQ, cq, cq_);

		srq.srq_type = random_.one_in(4);
		srq.pd_handle = device_.pd->handle;
		srq.max_wr = srq.max_sge = 2;
		srq.xrcd_handle = xrcd_;
		srq.cq_handle = cq_;
		srq_ = give(IB_USER_VERBS_CMD_CREATE_XSRQ, srq, srq_);

		type_ = random_.among(
			{IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD, IBV_QPT_XRC_SEND, IBV_QPT_XRC_RECV});
		qp.qp_type = random_.one_in(8) ? random_.below(12) : uint32_t{type_};
		qp.pd_handle = type_ == IBV_QPT_XRC_RECV ? xrcd_ : device_.pd->handle;
		qp.send_cq_handle = qp.recv_cq_handle = cq_;
		qp.srq_handle = srq_;
		qp.is_srq = random_.one_in(2);
		qp_ = give(IB_USER_VERBS_CMD_CREATE_QP, qp, qp_);
	}

	void change_queues()
	{
		ib_uverbs_attach_mcast group{};

		for (const uint32_t step : {ROVE_RESIZE_PREPARE, ROVE_RESIZE_MOVE}) {
			step_ = step;
			give(IB_USER_VERBS_CMD_RESIZE_CQ, ib_uverbs_resize_cq{0, cq_, 100});
			give(IB_USER_VERBS_CMD_MODIFY_SRQ,
			     ib_uverbs_modify_srq{srq_, random_.below(4), 4, random_.below(6)});
		}
		give(rove::extended(IB_USER_VERBS_EX_CMD_MODIFY_CQ),
		     ib_uverbs_ex_modify_cq{cq_, 1, {2, 2}, 0});
		give(IB_USER_VERBS_CMD_QUERY_SRQ, ib_uverbs_query_srq{0, srq_, 0});
		bring_up(device_, type_, {device_.gid, 2}, [this](ibv_qp_attr &attr, int mask) {
			ib_uverbs_modify_qp request{};

			request.qp_handle = qp_;
			rove::to_kernel(attr, mask, request);
			give(IB_USER_VERBS_CMD_MODIFY_QP, request);
			return 0;
		});
		give(IB_USER_VERBS_CMD_QUERY_QP, ib_uverbs_query_qp{0, qp_, 0xffffff});

		inet_pton(AF_INET6, random_.among({"::ffff:239.1.1.1", "ff0e::1234"}), group.gid);
		group.qp_handle = qp_;
		give(IB_USER_VERBS_CMD_ATTACH_MCAST, group);
		give(IB_USER_VERBS_CMD_DETACH_MCAST, group);
	}

	void make_and_change_keys()
	{
		const auto start = reinterpret_cast<uintptr_t>(memory_.bytes.data());
		const uint32_t pd = device_.pd->handle;
		const uint32_t access = IBV_ACCESS_LOCAL_WRITE | random_.below(512);

		mr_ = give(IB_USER_VERBS_CMD_REG_MR,
			   ib_uverbs_reg_mr{0, start, 5000, start, pd, access}, mr_);
		give(IB_USER_VERBS_CMD_REREG_MR,
		     ib_uverbs_rereg_mr{0, mr_, random_.below(8), start, 100, start, pd,
					random_.below(512)});
		give(IB_USER_VERBS_CMD_ALLOC_MW,
		     ib_uverbs_alloc_mw{0, pd, static_cast<uint8_t>(random_.below(4)), {}});
	}

	void give_others()
	{
		ib_uverbs_create_ah ah{};
		ibv_qp doorbell{};

		ah.pd_handle = device_.pd->handle;
		ah.attr.is_global = ah.attr.port_num = 1;
		ah.attr.grh.sgid_index = device_.gid_index;
		std::memcpy(ah.attr.grh.dgid, device_.gid.raw, sizeof(device_.gid.raw));
		give(IB_USER_VERBS_CMD_CREATE_AH, ah);
		xrcd_ = give(IB_USER_VERBS_CMD_OPEN_XRCD, ib_uverbs_open_xrcd{0, ~0U, 0100}, xrcd_);

		doorbell.context = device_.context.get();
		doorbell.handle = random_.among({qp_, random_.below(64)});
		(rove::ring_doorbell(doorbell) ? refused : accepted)++;

		// These three requests have one layout.
		const auto [opcode, handle] = random_.among<std::pair<uint32_t, uint32_t>>(
			{{IB_USER_VERBS_CMD_DESTROY_QP, qp_},
			 {IB_USER_VERBS_CMD_DESTROY_SRQ, srq_},
			 {IB_USER_VERBS_CMD_DESTROY_CQ, cq_}});

		give(opcode, ib_uverbs_destroy_cq{0, handle, 0});
		ask_for_kernel_clients_verbs();
		map_something();
	}

	// These would trust a ring that this process can write.
	void ask_for_kernel_clients_verbs()
	{
		const std::array<uint32_t, 8> request{0, 0, random_.among({qp_, cq_, srq_})};
		std::array<uint32_t, 64> response{};
		const uint32_t opcode =
			random_.among({IB_USER_VERBS_CMD_POST_SEND, IB_USER_VERBS_CMD_POST_RECV,
				       IB_USER_VERBS_CMD_POST_SRQ_RECV, IB_USER_VERBS_CMD_POLL_CQ,
				       IB_USER_VERBS_CMD_REQ_NOTIFY_CQ});

		require(rove::command(device_.context.get(), opcode, Input{request},
				      Output{response}) == EOPNOTSUPP,
			"a verb for kernel clients is open to users");
	}

	void map_something()
	{
		const size_t length = size_t{4096} << random_.below(3);
		void *base = mmap(nullptr, length, PROT_READ | PROT_WRITE,
				  random_.among({MAP_SHARED, MAP_SHARED, MAP_PRIVATE}),
				  device_.context->cmd_fd, off_t{4096} * random_.below(16));

		(base == MAP_FAILED ? refused : accepted)++;
		if (base != MAP_FAILED)
			munmap(base, length);
	}

	Random &random_;
	verbs::Device device_;
	verbs::Memory memory_{device_, 8192};
	ibv_qp_type type_ = IBV_QPT_RC;
	uint32_t step_ = 0; // of a resize
	uint32_t cq_ = 0;
	uint32_t srq_ = 0;
	uint32_t qp_ = 0;
	uint32_t mr_ = 0;
	uint32_t xrcd_ = 0;
};

} // namespace

void fuzz_commands(const Job &job)
{
	Random random{job.seed};
	uint64_t accepted = 0;
	uint64_t refused = 0;

	while (accepted + refused < job.amount / 50) {
		Commander commander{job, random};

		while (commander.accepted + commander.refused < commands_in_a_context)
			commander.give_some();
		accepted += commander.accepted;
		refused += commander.refused;
	}
	report("commands_accepted", accepted);
	report("commands_refused", refused);
}
