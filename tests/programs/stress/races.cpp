// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Verbs that race with requests, from several threads that share each device's PD.
//
// In an "ending" round, a verb ends an access that is under way, and the buffer is then filled
// with poison. No poison may arrive at the other end, and nothing may overwrite it.
// In an "overtaking" round, a verb frees what a request needs as soon as that has been posted.
// The request must succeed.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <thread>
#include <utility>
#include <vector>

#include "stress.hpp"

namespace
{

using namespace std::chrono_literals;
using Window = verbs::Handle<ibv_mw, ibv_dealloc_mw>;

constexpr int threads = 4;
// More than a task sends in one go, so that another CPU may take it over.
constexpr size_t large = 640 << 10;
constexpr uint8_t data = 0x5a, poison = 0xee;
constexpr int lendable = verbs::all_access | IBV_ACCESS_MW_BIND;

// The first three are by the program that owns the buffer, and the others by its peer.
enum class Access { send, write_from, read_into, remote_read, remote_write, count };
enum class Ending { reset, error, destroy_qp, deregister, reregister, free_window, count };

struct Side {
	explicit Side(const verbs::Device &owner) : device{owner}, cq{owner, 16} {}

	// A completion that is an error for an "ending" round may or may not come.
	void discard_completions() const
	{
		for (ibv_wc wc{}; ibv_poll_cq(cq.cq.get(), 1, &wc) > 0;)
			;
	}

	void expect_success(const char *what) const
	{
		const auto deadline = std::chrono::steady_clock::now() + 120s;
		ibv_wc wc{};

		while (!ibv_poll_cq(cq.cq.get(), 1, &wc)) {
			require(std::chrono::steady_clock::now() < deadline, "no completion came");
			std::this_thread::sleep_for(100us);
		}
		if (wc.status)
			throw std::runtime_error{std::string{what} + " has overtaken a request: " +
						 ibv_wc_status_str(wc.status)};
	}

	const verbs::Device &device;
	verbs::Cq cq;
	verbs::Pages pages{large};
	verbs::Memory memory{device, pages.bytes, lendable};
};

Window make_window(const Side &side)
{
	return Window{
		verbs::checked(ibv_alloc_mw(side.device.pd.get(), IBV_MW_TYPE_1), "ibv_alloc_mw")};
}

void bind_window(const verbs::Qp &qp, const Window &window, const verbs::Memory &memory)
{
	ibv_mw_bind request{0,
			    IBV_SEND_SIGNALED,
			    {memory.mr.get(), memory.target(0).addr, memory.bytes.size(),
			     IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE}};

	verbs::check(ibv_bind_mw(qp.qp.get(), window.get(), &request), "ibv_bind_mw");
}

class Racer
{
public:
	Racer(const verbs::Device &first, const verbs::Device &second, uint64_t seed)
	    : random_{seed}, owner_{first}, peer_{second}
	{
	}

	void end_access(Access access, Ending ending);
	void end_any_access();
	void free_window();
	void free_mr();
	void free_ah();
	void free_qp();
	void free_anything();

private:
	void connect(uint8_t timeout);
	void start(Access access, const verbs::Memory &buffer, const Window &window);
	void end(Ending ending, verbs::Memory &buffer, Window &window);
	void post_a_streak();
	void expect_the_streak(const char *verb);

	Random random_;
	Side owner_;
	Side peer_;
	std::optional<verbs::Qp> owners_qp_;
	std::optional<verbs::Qp> peers_qp_;
	bool is_connected_ = false;
	uint32_t streak_ = 0;
};

// Half of the connections are of new QPs, and half of the old ones after a reset.
void Racer::connect(uint8_t timeout)
{
	for (auto [qp, side] : {std::pair{&owners_qp_, &owner_}, {&peers_qp_, &peer_}}) {
		if (*qp && random_.one_in(2)) {
			(*qp)->to_state(IBV_QPS_RESET);
			(*qp)->to_init();
		} else {
			qp->emplace(side->device, side->cq, 8);
		}
	}
	owner_.discard_completions();
	peer_.discard_completions();
	verbs::connect(*owners_qp_, *peers_qp_,
		       {.psn = random_.below(1 << 24), .timeout = timeout});
}

void Racer::start(Access access, const verbs::Memory &buffer, const Window &window)
{
	const ibv_sge own = buffer.sge(0, large), peers = peer_.memory.sge(0, large);
	ibv_sge target = buffer.target(0);

	if (window)
		target.lkey = window->rkey;
	if (access == Access::send)
		verbs::check(peers_qp_->post_recv(0, peers), "ibv_post_recv");

	const ibv_wr_opcode opcode = access == Access::send ? IBV_WR_SEND :
				     access == Access::read_into || access == Access::remote_read ?
							      IBV_WR_RDMA_READ :
							      IBV_WR_RDMA_WRITE;

	verbs::check(access < Access::remote_read ?
			     owners_qp_->post_send(opcode, 0, own, peer_.memory.target(0)) :
			     peers_qp_->post_send(opcode, 0, peers, target),
		     "ibv_post_send");
}

void Racer::end(Ending ending, verbs::Memory &buffer, Window &window)
{
	switch (ending) {
	case Ending::reset:
		return owners_qp_->to_state(IBV_QPS_RESET);
	case Ending::error:
		return owners_qp_->to_state(IBV_QPS_ERR);
	case Ending::destroy_qp:
		return owners_qp_.reset();
	case Ending::deregister:
		return verbs::check(ibv_dereg_mr(buffer.mr.release()), "ibv_dereg_mr");
	case Ending::reregister:
		return require(!ibv_rereg_mr(buffer.mr.get(), IBV_REREG_MR_CHANGE_ACCESS, nullptr,
					     nullptr, 0, 0),
			       "ibv_rereg_mr");
	default:
		return verbs::check(ibv_dealloc_mw(window.release()), "ibv_dealloc_mw");
	}
}

void Racer::end_access(Access access, Ending ending)
{
	const std::span<uint8_t> own = owner_.pages.bytes, peers = peer_.pages.bytes;
	verbs::Memory buffer{owner_.device, own, lendable};
	Window window;

	connect(12);
	is_connected_ = false;
	std::ranges::fill(own, data);
	std::ranges::fill(peers, data);
	if (ending == Ending::free_window) {
		window = make_window(owner_);
		bind_window(*owners_qp_, window, buffer);
		owner_.expect_success("nothing");
	}

	start(access, buffer, window);
	if (random_.one_in(2))
		std::this_thread::sleep_for(std::chrono::microseconds{random_.below(1000)});
	end(ending, buffer, window);
	// From the end, which is the part that is still being copied.
	std::fill(own.rbegin(), own.rend(), poison);

	std::this_thread::sleep_for(2ms);
	peers_qp_->to_state(IBV_QPS_ERR);
	require(std::ranges::find(peers, poison) == peers.end(),
		"a buffer has been read after a verb had ended the access");
	require(std::ranges::count(own, poison) == large,
		"a buffer has been written after a verb had ended the access");
	if (owners_qp_)
		owners_qp_->to_state(IBV_QPS_RESET);
}

// A window serves only the peer, and an MR that has lost its rights can still be read locally.
void Racer::end_any_access()
{
	const auto ending = static_cast<Ending>(random_.below(static_cast<size_t>(Ending::count)));
	const Access first = ending == Ending::free_window ? Access::remote_read :
			     ending == Ending::reregister  ? Access::read_into :
							     Access::send;
	const size_t choices = static_cast<size_t>(Access::count) - static_cast<size_t>(first);

	end_access(static_cast<Access>(static_cast<size_t>(first) + random_.below(choices)),
		   ending);
}

// Requests that follow each other closely have their doorbells deferred.
void Racer::post_a_streak()
{
	if (!std::exchange(is_connected_, true))
		connect(20);
	streak_ = random_.below(4);
	for (uint32_t i = 0; i < streak_; i++)
		verbs::check(owners_qp_->post_send(IBV_WR_RDMA_WRITE, 0, owner_.memory.sge(0, 8),
						   peer_.memory.target(0)),
			     "ibv_post_send");
}

// With the one request that has followed it.
void Racer::expect_the_streak(const char *verb)
{
	for (uint32_t i = 0; i <= streak_; i++)
		owner_.expect_success(verb);
}

void Racer::free_window()
{
	Window window = make_window(owner_);

	post_a_streak();
	bind_window(*owners_qp_, window, owner_.memory);
	verbs::check(ibv_dealloc_mw(window.release()), "ibv_dealloc_mw");
	expect_the_streak("ibv_dealloc_mw()");
}

void Racer::free_mr()
{
	verbs::Memory buffer{owner_.device, owner_.pages.bytes.first(8)};

	post_a_streak();
	verbs::check(owners_qp_->post_send(random_.among({IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ}), 0,
					   buffer.sge(0, 8), peer_.memory.target(0)),
		     "ibv_post_send");
	verbs::check(ibv_dereg_mr(buffer.mr.release()), "ibv_dereg_mr");
	expect_the_streak("ibv_dereg_mr()");
}

void Racer::free_qp()
{
	post_a_streak();
	is_connected_ = false;
	verbs::check(peers_qp_->post_recv(0, peer_.memory.sge(0, 8)), "ibv_post_recv");
	verbs::check(owners_qp_->post_send(IBV_WR_SEND, 0, owner_.memory.sge(0, 8)),
		     "ibv_post_send");
	if (random_.one_in(3))
		owners_qp_.reset();
	else
		owners_qp_->to_state(random_.among({IBV_QPS_RESET, IBV_QPS_ERR}));
	peer_.expect_success("a verb that ends a QP");
}

void Racer::free_ah()
{
	constexpr int rounds = 10, datagrams = 4;
	const verbs::Qp qp{owner_.device, owner_.cq,
			   [](ibv_qp_init_attr_ex &init) { init.qp_type = IBV_QPT_UD; }};
	ibv_ah_attr path{};

	if (!is_connected_)
		owner_.discard_completions();
	qp.to_rtr(qp);
	qp.to_rts();
	path.is_global = path.port_num = 1;
	path.grh.dgid = peer_.device.gid;
	path.grh.sgid_index = owner_.device.gid_index;
	for (int round = 0; round < rounds; round++) {
		qp.ah.reset(verbs::checked(ibv_create_ah(qp.qp->pd, &path), "ibv_create_ah"));
		for (int i = 0; i < datagrams; i++)
			verbs::check(qp.post_send(IBV_WR_SEND, 0, owner_.memory.sge(0, 8)),
				     "ibv_post_send");
		qp.ah.reset();
		for (int i = 0; i < datagrams; i++)
			owner_.expect_success("ibv_destroy_ah()");
	}
}

void Racer::free_anything()
{
	const auto round = random_.among({&Racer::free_window, &Racer::free_mr, &Racer::free_qp});

	for (int i = round == &Racer::free_qp ? 1 : 20; i; i--)
		(this->*round)();
}

// Each thread repeats `round` for job.amount seconds.
void race(const Job &job, const std::function<void(Racer &)> &round)
{
	const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{job.amount};
	const verbs::Device first{job.first}, second{job.second};
	std::vector<std::future<void>> racers;
	std::atomic<uint64_t> rounds = 0;

	racers.reserve(threads);
	for (int i = 0; i < threads; i++)
		racers.push_back(std::async(std::launch::async, [&, i] {
			Racer racer{first, second, job.seed * threads + i};

			for (; std::chrono::steady_clock::now() < deadline; rounds++)
				round(racer);
		}));
	for (auto &racer : racers)
		racer.get();
	report("rounds", rounds);
}

} // namespace

void run_race(const Job &job, Race kind)
{
	switch (kind) {
	case Race::reset:
		return race(job, [](Racer &racer) {
			racer.end_access(Access::send, Ending::reset);
			racer.end_access(Access::send, Ending::error);
		});
	case Race::endings:
		return race(job, &Racer::end_any_access);
	case Race::window:
		return race(job, &Racer::free_window);
	case Race::mr:
		return race(job, &Racer::free_mr);
	case Race::ah:
		return race(job, &Racer::free_ah);
	case Race::qp:
		return race(job, &Racer::free_qp);
	case Race::all:
		return race(job, [](Racer &racer) {
			racer.end_any_access();
			racer.free_anything();
			racer.end_any_access();
			racer.free_ah();
		});
	}
}
