// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "qps.hpp"

#include <array>

#include <poll.h>

namespace
{

constexpr uint64_t receive_id = ~0ULL;
// Further apart than a page fault reads ahead.
constexpr size_t page_stride = 1 << 16;

} // namespace

Qps::End::End(const Host &host, const QpLoad &load)
    : device{host.spec()}, memory{device,
				  load.paged ? (page_stride + load.size) * load.qps * load.count :
					       load.size,
				  verbs::all_access | (load.paged ? IBV_ACCESS_ON_DEMAND : 0)},
      cq{device, static_cast<int>(load.qps * load.depth + load.receives)}
{
}

Qps::Qps(const Hosts &hosts, const QpLoad &load)
    : load_{load}, tallies_(load.qps), running_{load.qps}
{
	End &receiver = ends_.emplace_back(hosts.receiver, load);

	for (const Host &host : hosts.senders)
		ends_.emplace_back(host, load);
	if (load.opcode == IBV_WR_SEND) {
		ibv_srq_init_attr init{nullptr, {load.receives, 1, 0}};

		srq_.reset(verbs::checked(ibv_create_srq(receiver.device.pd.get(), &init),
					  "ibv_create_srq"));
		for (uint32_t i = 0; i < load.receives; i++)
			post_receive();
	}

	for (uint32_t i = 0; i < load.qps; i++) {
		End &sender = ends_[1 + i % hosts.senders.size()];
		End &local = load.opcode == IBV_WR_RDMA_READ ? receiver : sender;
		End &remote = &local == &sender ? receiver : sender;

		connections_.push_back(
			{local, remote,
			 verbs::Qp{remote.device, remote.cq,
				   [&](ibv_qp_init_attr_ex &init) { init.srq = srq_.get(); }},
			 verbs::Qp{local.device, local.cq, load.depth}});
		verbs::connect(connections_.back().requester, connections_.back().responder,
			       load.settings);
		if (load.die)
			connections_.back().responder.qp.reset();
	}
}

void Qps::post_request(uint32_t index)
{
	Connection &c = connections_[index];

	if (load_.count && c.posted == load_.count)
		return;

	const size_t offset = load_.paged ? (page_stride + load_.size) * next_page_++ : 0;

	c.posted++;
	verbs::check(c.requester.post_send(load_.opcode, index,
					   c.local.memory.sge(offset, load_.size),
					   c.remote.memory.target(0)),
		     "ibv_post_send");
}

void Qps::post_receive()
{
	ibv_sge sge = ends_[0].memory.sge(0, load_.size);
	ibv_recv_wr wr{receive_id, nullptr, &sge, 1};
	ibv_recv_wr *bad = nullptr;

	verbs::check(ibv_post_srq_recv(srq_.get(), &wr, &bad), "ibv_post_srq_recv");
}

void Qps::on_completion(const ibv_wc &wc, const Period &period)
{
	if (wc.wr_id == receive_id) {
		post_receive();
		return;
	}

	Tally &tally = tallies_[wc.wr_id];

	if (wc.status != IBV_WC_SUCCESS) {
		running_ -= !tally.failed;
		tally.failed = true;
		return;
	}
	tally.add(load_.size, period);
	running_ -= ++connections_[wc.wr_id].completed == load_.count;
	post_request(wc.wr_id);
}

bool Qps::poll(const End &end, const Period &period)
{
	std::array<ibv_wc, 32> wcs;
	const int count = ibv_poll_cq(end.cq.cq.get(), wcs.size(), wcs.data());

	verbs::check(count < 0 ? -count : 0, "ibv_poll_cq");
	for (const ibv_wc &wc : std::span{wcs}.first(count))
		on_completion(wc, period);
	return count > 0;
}

void Qps::post()
{
	for (uint32_t i = 0; i < load_.qps * load_.depth; i++)
		post_request(i / load_.depth);
}

void Qps::run(const Period &period)
{
	constexpr int clock_check_ms = 10;
	std::vector<pollfd> fds;

	for (const End &end : ends_) {
		fds.push_back({end.cq.channel->fd, POLLIN, 0});
		verbs::check(ibv_req_notify_cq(end.cq.cq.get(), 0), "ibv_req_notify_cq");
	}

	while (running_ && Clock::now() < period.end) {
		bool busy = false;

		for (const End &end : ends_)
			busy |= poll(end, period);
		if (busy || ::poll(fds.data(), fds.size(), clock_check_ms) <= 0)
			continue;
		for (size_t i = 0; i < fds.size(); i++) {
			if (!fds[i].revents)
				continue;
			ends_[i].cq.take_event();
			verbs::check(ibv_req_notify_cq(ends_[i].cq.cq.get(), 0),
				     "ibv_req_notify_cq");
		}
	}
	for (Tally &tally : tallies_)
		tally.add(0, period);
}

void Qps::run_burst(const Period &period)
{
	load_.count++;
	running_ = std::ranges::count(tallies_, false, &Tally::failed);
	post();
	run(period);
}
