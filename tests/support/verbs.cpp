// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "verbs.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include <arpa/inet.h>
#include <sys/mman.h>

namespace verbs
{
namespace
{

constexpr uint32_t qkey = 0x1234;

ibv_context *open_device(const std::string &name)
{
	const Handle<ibv_device *, ibv_free_device_list> list{
		checked(ibv_get_device_list(nullptr), "ibv_get_device_list")};

	for (ibv_device **device = list.get(); *device; device++)
		if (name == ibv_get_device_name(*device))
			return checked(ibv_open_device(*device), "ibv_open_device");
	throw std::runtime_error{"no RDMA device is called " + name};
}

ibv_gid parse_gid(const std::string &address)
{
	const std::string ipv6 =
		address.find(':') == std::string::npos ? "::ffff:" + address : address;
	ibv_gid gid{};

	if (inet_pton(AF_INET6, ipv6.c_str(), gid.raw) != 1)
		throw std::runtime_error{"'" + address + "' is not an IP address"};
	return gid;
}

uint8_t *map_anonymous(size_t size)
{
	void *address =
		mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return static_cast<uint8_t *>(checked(address == MAP_FAILED ? nullptr : address, "mmap"));
}

ibv_mr *register_memory(const Device &device, std::span<uint8_t> memory, int access)
{
	return checked(ibv_reg_mr(device.pd.get(), memory.data(), memory.size(), access),
		       "ibv_reg_mr");
}

} // namespace

void check(int error, const char *what)
{
	if (error)
		throw std::system_error{error, std::generic_category(), what};
}

ibv_send_wr make_request(ibv_wr_opcode opcode, ibv_sge &local, const ibv_sge &remote,
			 unsigned flags)
{
	ibv_send_wr wr{};

	wr.sg_list = &local;
	wr.num_sge = 1;
	wr.opcode = opcode;
	wr.send_flags = flags;
	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		wr.wr.atomic = {remote.addr, 1, 0, remote.lkey};
	else
		wr.wr.rdma = {remote.addr, remote.lkey};
	return wr;
}

Device::Device(const std::string &spec)
{
	const size_t comma = spec.find(',');
	ibv_port_attr port{};

	if (comma == std::string::npos)
		throw std::runtime_error{"'" + spec + "' is not NAME,ADDRESS"};
	is_v1 = spec.ends_with(",v1");
	gid = parse_gid(spec.substr(comma + 1, spec.find(',', comma + 1) - comma - 1));
	context.reset(open_device(spec.substr(0, comma)));
	pd.reset(checked(ibv_alloc_pd(context.get()), "ibv_alloc_pd"));
	check(ibv_query_port(context.get(), 1, &port), "ibv_query_port");
	mtu = port.active_mtu;
	if (context->device->transport_type == IBV_TRANSPORT_IWARP)
		return;

	for (; gid_index < port.gid_tbl_len; gid_index++) {
		ibv_gid_entry entry{};

		if (!ibv_query_gid_ex(context.get(), 1, gid_index, &entry, 0) &&
		    entry.gid_type == (is_v1 ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_ROCE_V2) &&
		    !std::memcmp(entry.gid.raw, gid.raw, sizeof(gid.raw)))
			return;
	}
	throw std::runtime_error{spec + ": the device has no such GID"};
}

void Pages::Unmap::operator()(uint8_t *address) const
{
	munmap(address, size);
}

Pages::Pages(size_t size) : owned_{map_anonymous(size), Unmap{size}}, bytes{owned_.get(), size} {}

Memory::Memory(const Device &device, size_t size, int access)
    : owned_{size}, bytes{owned_->bytes}, mr{register_memory(device, bytes, access)}
{
}

Memory::Memory(const Device &device, std::span<uint8_t> memory, int access)
    : bytes{memory}, mr{register_memory(device, bytes, access)}
{
}

ibv_sge Memory::sge(size_t offset, size_t length) const
{
	return {reinterpret_cast<uintptr_t>(bytes.data() + offset), static_cast<uint32_t>(length),
		mr->lkey};
}

ibv_sge Memory::target(size_t offset) const
{
	return {sge(offset, 0).addr, 0, mr->rkey};
}

Cq::Cq(const Device &device, int entries)
    : channel{checked(ibv_create_comp_channel(device.context.get()), "ibv_create_comp_channel")},
      cq{checked(ibv_create_cq(device.context.get(), entries, nullptr, channel.get(), 0),
		 "ibv_create_cq")}
{
}

void Cq::take_event() const
{
	ibv_cq *source = nullptr;
	void *context = nullptr;

	check(ibv_get_cq_event(channel.get(), &source, &context) ? errno : 0, "ibv_get_cq_event");
	ibv_ack_cq_events(source, 1);
}

Qp::Qp(const Device &owner, const Cq &cq, uint32_t depth, uint32_t sges)
    : Qp{owner, cq, [=](ibv_qp_init_attr_ex &init) {
		 init.cap = {depth, depth, sges, sges, 0};
	 }}
{
}

Qp::Qp(const Device &owner, const Cq &cq, const std::function<void(ibv_qp_init_attr_ex &)> &adjust)
    : device{owner}
{
	ibv_qp_init_attr_ex init{};

	init.send_cq = cq.cq.get();
	init.recv_cq = cq.cq.get();
	init.cap = {16, 16, 1, 1, 0};
	init.qp_type = IBV_QPT_RC;
	init.comp_mask = IBV_QP_INIT_ATTR_PD;
	init.pd = device.pd.get();
	adjust(init);
	qp.reset(checked(ibv_create_qp_ex(device.context.get(), &init), "ibv_create_qp_ex"));
	to_init();
}

void Qp::to_init() const
{
	ibv_qp_attr attr{};

	attr.qp_state = IBV_QPS_INIT;
	attr.port_num = 1;
	attr.qp_access_flags = all_access;
	attr.qkey = qkey;
	check(ibv_modify_qp(
		      qp.get(), &attr,
		      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			      (qp->qp_type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS)),
	      "to INIT");
}

void Qp::to_rtr(const Qp &peer, const Settings &settings) const
{
	constexpr int for_responder = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	ibv_qp_attr attr{};

	attr.qp_state = IBV_QPS_RTR;
	attr.path_mtu = std::min(device.mtu, peer.device.mtu);
	attr.dest_qp_num = peer.qp->qp_num;
	attr.rq_psn = settings.psn;
	attr.max_dest_rd_atomic = settings.rd_atomic;
	attr.min_rnr_timer = settings.min_rnr_timer;
	attr.ah_attr.is_global = 1;
	attr.ah_attr.port_num = 1;
	attr.ah_attr.grh.dgid = peer.device.gid;
	attr.ah_attr.grh.sgid_index = device.gid_index;
	attr.ah_attr.grh.hop_limit = 64;
	attr.ah_attr.grh.traffic_class = settings.traffic_class;
	if (qp->qp_type == IBV_QPT_UD) {
		ah.reset(checked(ibv_create_ah(qp->pd, &attr.ah_attr), "ibv_create_ah"));
		peer_qpn = attr.dest_qp_num;
		to_state(IBV_QPS_RTR);
		return;
	}
	check(ibv_modify_qp(qp.get(), &attr,
			    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				    IBV_QP_RQ_PSN |
				    (qp->qp_type == IBV_QPT_XRC_SEND || qp->qp_type == IBV_QPT_UC ?
					     0 :
					     for_responder)),
	      "to RTR");
}

void Qp::to_rts(const Settings &settings) const
{
	constexpr int for_requester = IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	const bool is_reliable = qp->qp_type != IBV_QPT_UC && qp->qp_type != IBV_QPT_UD;
	ibv_qp_attr attr{};

	attr.qp_state = IBV_QPS_RTS;
	attr.sq_psn = settings.psn;
	attr.timeout = settings.timeout;
	attr.retry_cnt = settings.retry_count;
	attr.rnr_retry = settings.rnr_retry;
	attr.max_rd_atomic = settings.rd_atomic;
	check(ibv_modify_qp(
		      qp.get(), &attr,
		      IBV_QP_STATE | IBV_QP_SQ_PSN | (is_reliable ? IBV_QP_TIMEOUT : 0) |
			      (is_reliable && qp->qp_type != IBV_QPT_XRC_RECV ? for_requester : 0)),
	      "to RTS");
}

void Qp::to_state(ibv_qp_state state) const
{
	ibv_qp_attr attr{};

	attr.qp_state = state;
	attr.en_sqd_async_notify = 1;
	check(ibv_modify_qp(qp.get(), &attr,
			    IBV_QP_STATE | (state == IBV_QPS_SQD ? IBV_QP_EN_SQD_ASYNC_NOTIFY : 0)),
	      "ibv_modify_qp");
}

ibv_qp_state Qp::state() const
{
	ibv_qp_attr attr{};
	ibv_qp_init_attr init{};

	check(ibv_query_qp(qp.get(), &attr, IBV_QP_STATE, &init), "ibv_query_qp");
	return attr.qp_state;
}

int Qp::post_send(ibv_wr_opcode opcode, uint64_t id, ibv_sge local, const ibv_sge &remote,
		  unsigned flags) const
{
	ibv_send_wr wr = make_request(opcode, local, remote, flags);
	ibv_send_wr *bad = nullptr;

	wr.wr_id = id;
	if (ah)
		wr.wr.ud = {ah.get(), peer_qpn, qkey};
	return ibv_post_send(qp.get(), &wr, &bad);
}

int Qp::post_recv(uint64_t id, ibv_sge local) const
{
	ibv_recv_wr wr{id, nullptr, &local, 1};
	ibv_recv_wr *bad = nullptr;

	return ibv_post_recv(qp.get(), &wr, &bad);
}

void connect(const Qp &a, const Qp &b, const Settings &settings)
{
	a.to_rtr(b, settings);
	b.to_rtr(a, settings);
	a.to_rts(settings);
	b.to_rts(settings);
}

} // namespace verbs
