// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Writes the mapped rings as no provider would. The QPs are connected to each other, so whatever
// request the kernel accepts is also executed.
#include <algorithm>
#include <atomic>
#include <thread>

#include <unistd.h>

#include "arena.hpp"
#include "bare_queues.hpp"
#include "rove/wqe.hpp"

namespace
{

constexpr uint32_t odds_of_a_bad_range = 128;
constexpr uint32_t steps_in_a_round = 100;

template <typename T> void store(T &shared, uint32_t value)
{
	std::atomic_ref{shared}.store(value, std::memory_order_release);
}

template <typename T> T load(T &shared)
{
	return std::atomic_ref{shared}.load(std::memory_order_acquire);
}

// Turns counts from good to bad and back, in the hope that the kernel reads one twice.
void race(const std::stop_token &stop, const BareQueues &queues)
{
	for (uint32_t turn = 0; !stop.stop_requested(); turn++) {
		const BareQueues::End &end = queues.ends[turn % 2];
		auto &send = end.send.slot<rove_send_wqe>(load(end.send.control().head));
		auto &receive = end.recv.slot<rove_recv_wqe>(load(end.recv.control().head));
		const uint32_t count = load(send.count);
		const uint32_t num_sge = load(receive.num_sge);

		store(send.count, 0x7f00);
		store(receive.num_sge, 0x7f00);
		store(send.count, count);
		store(receive.num_sge, num_sge);
		if (turn % 1024 == 0)
			usleep(1000);
	}
}

class Scribbler
{
public:
	explicit Scribbler(const Job &job) : random_{job.seed}, device_{job.first} {}

	void run(uint64_t changes)
	{
		while (changes_ < changes)
			run_round();
		report("ring_changes", changes_);
		report("ring_successes", successes_);
		report("ring_errors", errors_);
	}

private:
	void run_round()
	{
		const BareQueues queues{
			device_, random_.among({IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD})};
		const std::jthread racer =
			random_.one_in(4) ? std::jthread{race, std::cref(queues)} : std::jthread{};

		for (uint32_t step = 0; step < steps_in_a_round; step++) {
			const size_t side = random_.below(2);

			take_step(queues, queues.ends[side], queues.ends[1 - side]);
			// Its overrun cannot be undone, so it is spared at first.
			if (step > steps_in_a_round * 7 / 8)
				scribble(queues.cq);
			else
				take_completions(queues.cq);
			if (step % 4 == 3 && !queues.is_ready(queues.ends[side]))
				reconnect(queues);
		}
		look_for_kernel_addresses(queues.cq);
		arena_.verify({Arena::sink, Arena::writable, Arena::paged_writable, Arena::atomic,
			       Arena::lender});
	}

	static void reconnect(const BareQueues &queues)
	{
		try {
			queues.reconnect();
		} catch (const std::system_error &error) {
			// A QP whose CQ has overrun, or whose peer is already sending, may fail at
			// once.
			if (error.code().value() != EINVAL)
				throw;
		}
	}

	void take_step(const BareQueues &queues, const BareQueues::End &end,
		       const BareQueues::End &peer)
	{
		for (uint32_t count = 1 + random_.below(8); count; count--) {
			write_receive(peer.recv);
			write_send(queues.type, end.send, peer.qpn);
		}
		if (random_.one_in(2))
			scribble(random_.one_in(3) ? peer.recv : end.send);
		queues.ring_doorbell(end);
	}

	rove_sge pick(Arena::Region region, uint32_t length)
	{
		const ibv_sge sge = arena_.pick(random_, region, length, odds_of_a_bad_range);

		return {sge.addr, sge.length, sge.lkey};
	}

	// Returns the next index. A full ring is overwritten, and its tail mostly left alone.
	uint32_t advance(const BareRing &ring, uint32_t tail)
	{
		changes_++;
		return tail +
		       (tail - load(ring.control().head) < ring.layout.depth || random_.one_in(64));
	}

	void write_receive(const BareRing &ring)
	{
		const uint32_t tail = load(ring.control().tail);
		auto &wqe = ring.slot<rove_recv_wqe>(tail);

		wqe = {changes_, queue_sges, 0};
		std::generate_n(reinterpret_cast<rove_sge *>(&wqe + 1), queue_sges, [this] {
			return pick(Arena::sink,
				    random_.among({0U, 7U, 1200U, 1200U, 1200U, 1200U}));
		});
		store(ring.control().tail, advance(ring, tail));
	}

	uint8_t pick_opcode(ibv_qp_type type)
	{
		if (random_.one_in(64))
			return random_.below(40);
		if (type == IBV_QPT_UD)
			return random_.among({IBV_WR_SEND, IBV_WR_SEND_WITH_IMM});
		if (random_.one_in(16))
			return bound_.length ? IBV_WR_LOCAL_INV : IBV_WR_BIND_MW;
		if (type == IBV_QPT_UC || random_.one_in(2))
			return random_.among({IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE,
					      IBV_WR_RDMA_WRITE_WITH_IMM});
		return random_.among<uint8_t>(
			{IBV_WR_RDMA_READ, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_CMP_AND_SWP,
			 IBV_WR_ATOMIC_FETCH_AND_ADD, ROVE_WR_FLUSH, ROVE_WR_ATOMIC_WRITE});
	}

	void aim(rove_send_wqe &wqe, Arena::Region region, uint32_t length)
	{
		const rove_sge range = pick(region, length);

		wqe.remote = {range.addr & ~uint64_t{length == 8 ? 7U : 0U}, range.key, 0, 1, 1};
	}

	void write_binding(rove_send_wqe &wqe)
	{
		const rove_sge range =
			pick(random_.one_in(8) ? Arena::source : Arena::lender, 4096);

		bound_ = {range.addr, range.length, (window_->rkey & ~0xffU) | random_.below(256)};
		wqe.bind = {
			range.addr, range.length, bound_.key, range.key, IBV_ACCESS_REMOTE_WRITE,
			0};
	}

	void write_send(ibv_qp_type type, const BareRing &ring, uint32_t peer_qpn)
	{
		const uint32_t tail = load(ring.control().tail);
		auto &wqe = ring.slot<rove_send_wqe>(tail);
		uint32_t piece = random_.below(250);
		Arena::Region local = Arena::source;

		wqe = {};
		wqe.wr_id = changes_;
		wqe.opcode = pick_opcode(type);
		wqe.flags = random_.below(8);
		wqe.count = random_.below(queue_sges + 1);
		aim(wqe, random_.among({Arena::writable, Arena::paged_writable}),
		    piece * wqe.count);

		switch (wqe.opcode) {
		case IBV_WR_RDMA_WRITE:
			if (bound_.length && random_.one_in(4))
				wqe.remote = {bound_.addr, bound_.key, 0, 0, 0};
			wqe.flags |= random_.one_in(4) ? ROVE_SEND_INLINE : 0;
			break;
		case IBV_WR_RDMA_READ:
			local = random_.among({Arena::sink, Arena::paged_writable});
			aim(wqe, Arena::readable, piece * wqe.count);
			break;
		case IBV_WR_ATOMIC_CMP_AND_SWP:
		case IBV_WR_ATOMIC_FETCH_AND_ADD:
			local = Arena::sink;
			wqe.count = 2;
			piece = 4;
			aim(wqe, Arena::atomic, 8);
			break;
		case ROVE_WR_ATOMIC_WRITE:
			wqe.flags |= ROVE_SEND_INLINE;
			wqe.count = 8;
			aim(wqe, Arena::writable, 8);
			break;
		case ROVE_WR_FLUSH:
			aim(wqe, Arena::writable, piece);
			wqe.flush = {wqe.remote.addr, wqe.remote.rkey, 1, 0, 0, piece};
			break;
		case IBV_WR_BIND_MW:
			write_binding(wqe);
			break;
		case IBV_WR_LOCAL_INV:
			wqe.invalidate_key = bound_.key;
			bound_.length = 0;
			break;
		default:
			break;
		}
		if (type == IBV_QPT_UD)
			wqe.datagram = {reinterpret_cast<rove::Ah *>(ah_.get())->datagram.ah,
					peer_qpn,
					qkey,
					0,
					{}};
		std::generate_n(reinterpret_cast<rove_sge *>(&wqe + 1), queue_sges,
				[&] { return pick(local, piece); });
		store(ring.control().tail, advance(ring, tail));
	}

	// No byte is 0xff, so that nothing looks like a kernel address.
	void scribble(const BareRing &ring)
	{
		rove_ring_control &control = ring.control();

		for (uint32_t count = random_.among({1, 1, 4, 32}); count; count--, changes_++) {
			auto *slot = &ring.slot<uint8_t>(load(control.tail) - random_.below(4));
			__u32 *word = random_.among(
				{&control.tail, &control.head, &control.flags, &control.arm});

			if (random_.one_in(16))
				store(*word, random_.among({load(*word) + 1, load(*word) - 1,
							    load(*word) + ring.layout.depth,
							    random_.below(1U << 31)}));
			else
				slot[random_.below(ring.layout.stride)] =
					random_.among({0U, 1U, 0x80U, 0xfeU, random_.below(0xff)});
		}
	}

	void take_completions(const BareRing &cq)
	{
		const uint32_t tail = load(cq.control().tail);

		for (uint32_t head = load(cq.control().head); head != tail; head++) {
			const auto &cqe = cq.slot<rove_cqe>(head);

			require(!cqe.earlier && !cqe.is_discarded && !cqe.timestamp_ns &&
					std::ranges::all_of(cqe.reserved0, std::logical_not{}),
				"a completion has stray bytes");
			(cqe.status == IBV_WC_SUCCESS ? successes_ : errors_)++;
		}
		store(cq.control().head, tail);
	}

	static void look_for_kernel_addresses(const BareRing &cq)
	{
		const std::span words{&cq.slot<uint64_t>(0), size_t{cq.layout.depth} *
								     cq.layout.stride /
								     sizeof(uint64_t)};

		require(std::ranges::none_of(words,
					     [](uint64_t word) { return word >> 47 == 0x1ffff; }),
			"a completion ring holds a kernel address");
	}

	Random random_;
	verbs::Device device_;
	Arena arena_{device_};
	Ah ah_ = make_ah(device_, device_.gid);
	Mw window_ = make_mw(device_, IBV_MW_TYPE_2);
	rove_sge bound_{};
	uint64_t changes_ = 0;
	uint64_t successes_ = 0;
	uint64_t errors_ = 0;
};

} // namespace

void fuzz_rings(const Job &job)
{
	Scribbler{job}.run(job.amount);
}
