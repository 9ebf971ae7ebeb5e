// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Sends damaged packets to live QPs of every type, and checks all that comes back.
#include <algorithm>
#include <cstring>

#include <arpa/inet.h>
#include <unistd.h>

#include "connection.hpp"
#include "script.hpp"

namespace
{

// The QP number that a victim sends to is its index above this.
constexpr uint32_t first_peer_qpn = 0x100;

ibv_gid gid_in(const std::string &spec)
{
	const std::string address = spec.substr(spec.find(',') + 1);
	const std::string mapped = address.find(':') == std::string::npos ? "::ffff:" : "";
	ibv_gid gid{};

	require(inet_pton(AF_INET6, (mapped + address).c_str(), gid.raw) == 1, "not an address");
	return gid;
}

bool is_all(std::span<const uint8_t> bytes, uint8_t value)
{
	return std::ranges::all_of(bytes, [=](uint8_t byte) { return byte == value; });
}

class Fuzzer
{
public:
	explicit Fuzzer(const Job &job)
	    : random_{job.seed}, device_{job.first}, own_gid_{gid_in(job.second)}
	{
		add(IBV_QPT_RC, 0);
		add(IBV_QPT_RC, 0, srq_.get());
		add(IBV_QPT_UC, service_uc);
		add(IBV_QPT_UD, service_ud);
		add(IBV_QPT_XRC_SEND, service_xrc);
		add(IBV_QPT_XRC_RECV, service_xrc);
		verbs::check(ibv_get_srq_num(xrc_srq_.get(), &srqn_), "ibv_get_srq_num");
		arena_.lend(victims_[0].qp.get());
	}

	void run(uint64_t packets)
	{
		Connection bystander{device_, device_, random_.any(), 20};

		for (uint64_t round = 0; sent_ < packets; round++) {
			attack(random_.below(victims_.size()));
			take_completions();
			take_packets();
			if (round % 256 == 0) {
				bystander.post_more();
				bystander.finish();
				require(!bystander.has_failed(), "the bystander has failed");
				verify();
			}
		}
		verify();
		report("packets", sent_);
		report("answers", answers_);
		report("read_bytes", read_bytes_);
		report("receives", receives_);
		report("sends", sends_);
		report("bystander", bystander.verified_operations());
	}

private:
	struct Target {
		Qp qp;
		uint8_t service;
		std::vector<Packet> requests{}; // that it has sent, and that have no answer yet
	};

	void add(ibv_qp_type type, uint8_t service, ibv_srq *srq = nullptr)
	{
		victims_.push_back({make_qp(device_, type, cq_.get(), srq, xrcd_.get()), service});
		reconnect(victims_.size() - 1);
	}

	void reconnect(uint32_t index)
	{
		ibv_qp *qp = victims_[index].qp.get();

		verbs::check(change_state(qp, IBV_QPS_RESET), "to RESET");
		bring_up(device_, qp,
			 {own_gid_, first_peer_qpn + index, 0xffffff - random_.below(200),
			  IBV_MTU_256, 16});
		victims_[index].requests.clear();
	}

	void post_receives(ibv_qp *qp)
	{
		for (int error = 0; !error;) {
			const uint32_t length = random_.one_in(64) ? random_.below(300) : 16000;
			ibv_sge sge = arena_.pick(random_, Arena::sink, length, UINT32_MAX);
			ibv_recv_wr wr{0, nullptr, &sge, 1};
			ibv_recv_wr *bad = nullptr;

			error = qp->qp_type == IBV_QPT_XRC_RECV ?
					ibv_post_srq_recv(xrc_srq_.get(), &wr, &bad) :
					post_receive(qp, 0, sge);
		}
	}

	void post_request(uint32_t index)
	{
		ibv_qp *qp = victims_[index].qp.get();
		auto opcode = random_.among({IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM,
					     IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD});
		uint32_t length = random_.below(random_.among({script_mtu, 8 * script_mtu}));

		if (qp->qp_type == IBV_QPT_UC || qp->qp_type == IBV_QPT_UD) {
			opcode = IBV_WR_SEND;
			length %= script_mtu;
		}
		if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
			length = 8;

		const bool fetches =
			opcode == IBV_WR_RDMA_READ || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
		ibv_sge local = arena_.pick(random_, fetches ? Arena::sink : Arena::source, length,
					    UINT32_MAX);
		ibv_send_wr wr = verbs::make_request(opcode, local, {0x1000, 0, 1});

		if (qp->qp_type == IBV_QPT_UD)
			wr.wr.ud = {ah_.get(), first_peer_qpn + index, qkey};
		if (const int error = post(qp, wr); error != ENOMEM)
			verbs::check(error, "ibv_post_send");
	}

	void attack(uint32_t index)
	{
		Target &victim = victims_[index];
		ibv_qp *qp = victim.qp.get();
		ibv_qp_attr attr = query(qp);

		if (attr.qp_state != IBV_QPS_RTS) {
			reconnect(index);
			attr = query(qp);
		}

		const bool to_qp1 = qp->qp_type == IBV_QPT_UD && random_.one_in(4);
		Script script{random_,	   arena_, victim.service, to_qp1 ? 1 : qp->qp_num,
			      attr.rq_psn, srqn_};

		if (qp->qp_type != IBV_QPT_XRC_SEND && !random_.one_in(8))
			post_receives(qp);
		for (const Packet &request : victim.requests)
			script.add_answer(request);
		victim.requests.clear();
		if (qp->qp_type != IBV_QPT_XRC_SEND)
			script.add_requests();
		if (random_.one_in(64))
			script.add_cnp();
		script.damage();
		wire_.send(script.packets, random_.one_in(16));
		sent_ += script.packets.size();

		if (qp->qp_type != IBV_QPT_XRC_RECV && random_.one_in(2))
			post_request(index);
	}

	void take_completions()
	{
		std::array<ibv_wc, 64> wcs;

		while (const int count = ibv_poll_cq(cq_.get(), wcs.size(), wcs.data())) {
			verbs::check(count < 0 ? -count : 0, "ibv_poll_cq");
			for (const ibv_wc &wc : std::span{wcs}.first(count))
				if (wc.status == IBV_WC_SUCCESS)
					(wc.opcode & IBV_WC_RECV ? receives_ : sends_)++;
		}
	}

	void take_packet(Packet &packet)
	{
		const uint8_t operation = packet[0] & operation_mask;
		const auto payload = payload_of(packet);

		answers_++;
		require(is_all(padding_of(packet), 0), "padding is not zero");
		if (packet[0] == cnp) {
			require(is_all(payload, 0), "a CNP is not empty");
		} else if (operation >= read_first && operation <= atomic_acknowledge) {
			require(is_all(payload, Arena::readable_byte),
				"a READ returned bytes that no key allows it");
			require(operation != atomic_acknowledge ||
					!is_all(std::span{packet}.subspan(bth_size + 4, 4),
						Arena::guard_byte),
				"an atomic returned bytes that no key allows it");
			read_bytes_ += payload.size();
		} else {
			Target &victim = victims_.at(field(packet, 5, 3) - first_peer_qpn);

			require(is_all(payload, Arena::source_byte), "a request has foreign bytes");
			if (victim.service != service_uc && victim.service != service_ud)
				victim.requests.push_back(std::move(packet));
		}
	}

	void take_packets()
	{
		while (auto packet = wire_.receive())
			take_packet(*packet);
	}

	void verify() const
	{
		arena_.verify({Arena::sink, Arena::writable, Arena::paged_writable, Arena::atomic,
			       Arena::window});
	}

	Random random_;
	verbs::Device device_;
	ibv_gid own_gid_;
	Wire wire_{own_gid_, device_.gid, device_.is_v1};
	Arena arena_{device_};
	Cq cq_ = make_cq(device_, 1024);
	Xrcd xrcd_ = make_xrcd(device_);
	Srq srq_ = make_srq(device_);
	Srq xrc_srq_ = make_srq(device_, xrcd_.get(), cq_.get());
	Ah ah_ = make_ah(device_, own_gid_);
	std::vector<Target> victims_;
	uint32_t srqn_ = 0;
	uint64_t sent_ = 0;
	uint64_t answers_ = 0;
	uint64_t read_bytes_ = 0;
	uint64_t receives_ = 0;
	uint64_t sends_ = 0;
};

} // namespace

void fuzz_packets(const Job &job)
{
	Fuzzer{job}.run(job.amount);
}
