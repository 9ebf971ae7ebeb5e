// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Fails the first allocation of a verb, then the second, and so on until it needs no more.
#include <optional>

#include <arpa/inet.h>
#include <fcntl.h>
#include <unistd.h>

#include "connection.hpp"

namespace
{

class Injector
{
public:
	Injector() { require(fd_ >= 0, "this kernel has no fault injection"); }
	~Injector() { close(fd_); }

	// `undo` runs before each attempt, without faults. The last attempt must succeed.
	void each(const char *name, const std::function<void()> &action,
		  const std::function<void()> &undo) const
	{
		uint64_t refusals = 0;

		// Once in peace, so that page faults of this program take no part.
		action();
		for (int nth = 1;; nth++) {
			undo();
			arm(nth);
			try {
				action();
			} catch (const std::exception &) {
				if (!disarm())
					throw;
				refusals++;
				continue;
			}
			if (!disarm())
				break;
		}
		report(name, refusals);
	}

	template <typename Object, typename Make> Object create(const char *name, Make make) const
	{
		Object object;

		each(
			name, [&] { object = make(); }, [&] { object.reset(); });
		return object;
	}

private:
	void arm(int nth) const
	{
		const std::string text = std::to_string(nth);

		require(pwrite(fd_, text.data(), text.size(), 0) > 0, "cannot write fail-nth");
	}

	// Returns whether the fault was injected.
	[[nodiscard]] bool disarm() const
	{
		char left = 0;

		require(pread(fd_, &left, 1, 0) == 1, "cannot read fail-nth");
		arm(0);
		return left == '0';
	}

	int fd_ = open("/proc/thread-self/fail-nth", O_RDWR);
};

void fail_queues(const Injector &faults, const verbs::Device &device)
{
	const auto cq = faults.create<Cq>("create_cq", [&] { return make_cq(device, 100); });
	const auto xrcd = faults.create<Xrcd>("open_xrcd", [&] { return make_xrcd(device); });
	const Cq resized = make_cq(device, 1);
	const auto srq = faults.create<Srq>("create_srq", [&] { return make_srq(device); });
	ibv_srq_attr larger{256, 0, 0};
	ibv_recv_wr receive{};
	ibv_recv_wr *bad = nullptr;

	faults.create<Srq>("create_xrc_srq",
			   [&] { return make_srq(device, xrcd.get(), cq.get()); });
	faults.create<Qp>("create_xrc_qp", [&] {
		return make_qp(device, IBV_QPT_XRC_RECV, nullptr, nullptr, xrcd.get());
	});
	// A dead ring would refuse to be armed, or posted to.
	faults.each(
		"resize_cq", [&] { verbs::check(ibv_resize_cq(resized.get(), 2), "resize"); },
		[&] { verbs::check(ibv_req_notify_cq(resized.get(), 0), "ibv_req_notify_cq"); });
	faults.each(
		"resize_srq",
		[&] { verbs::check(ibv_modify_srq(srq.get(), &larger, IBV_SRQ_MAX_WR), "resize"); },
		[&] { verbs::check(ibv_post_srq_recv(srq.get(), &receive, &bad), "post"); });
}

void fail_qps(const Injector &faults, const verbs::Device &device, const verbs::Device &peer)
{
	const Cq cq = make_cq(device, 1);
	const auto qp = faults.create<Qp>("create_qp",
					  [&] { return make_qp(device, IBV_QPT_RC, cq.get()); });
	const Qp datagrams = make_qp(device, IBV_QPT_UD, cq.get());
	ibv_gid group{};

	faults.each(
		"modify_qp",
		[&] {
			bring_up(device, qp.get(), {peer.gid, 2});
		},
		[&] { verbs::check(change_state(qp.get(), IBV_QPS_RESET), "to RESET"); });
	faults.create<Ah>("create_ah", [&] { return make_ah(device, peer.gid); });

	for (const char *address : {"::ffff:239.1.1.1", "ff0e::1234"}) {
		inet_pton(AF_INET6, address, group.raw);
		faults.each(
			"attach_mcast",
			[&] {
				verbs::check(ibv_attach_mcast(datagrams.get(), &group, 0),
					     "attach");
			},
			[&] { ibv_detach_mcast(datagrams.get(), &group, 0); });
		verbs::check(ibv_detach_mcast(datagrams.get(), &group, 0), "ibv_detach_mcast");
	}
}

void fail_memory(const Injector &faults, const verbs::Device &device)
{
	using Mr = verbs::Handle<ibv_mr, ibv_dereg_mr>;

	const verbs::Memory memory{device, 65536};
	const auto make_mr = [&](int access) {
		return Mr{verbs::checked(ibv_reg_mr(device.pd.get(), memory.bytes.data(),
						    memory.bytes.size(), access),
					 "ibv_reg_mr")};
	};
	const auto pinned = faults.create<Mr>("reg_mr", [&] { return make_mr(verbs::all_access); });
	auto paged = faults.create<Mr>("reg_odp_mr", [&] { return make_mr(IBV_ACCESS_ON_DEMAND); });

	faults.each(
		"rereg_mr",
		[&] {
			require(!ibv_rereg_mr(pinned.get(), IBV_REREG_MR_CHANGE_ACCESS, nullptr,
					      nullptr, 0, IBV_ACCESS_LOCAL_WRITE),
				"ibv_rereg_mr");
		},
		[] {});
	faults.each(
		"advise_mr",
		[&] {
			ibv_sge all{memory.sge(0, 0).addr, 65536, paged->lkey};

			verbs::check(ibv_advise_mr(device.pd.get(), IBV_ADVISE_MR_ADVICE_PREFETCH,
						   0, &all, 1),
				     "ibv_advise_mr");
		},
		[&] { paged = make_mr(IBV_ACCESS_ON_DEMAND); });
	faults.create<Mw>("alloc_mw", [&] { return make_mw(device, IBV_MW_TYPE_2); });
}

} // namespace

void inject_faults(const Job &job)
{
	using Context = verbs::Handle<ibv_context, ibv_close_device>;
	using Pd = verbs::Handle<ibv_pd, ibv_dealloc_pd>;

	const Injector faults;
	verbs::Device device{job.first};
	const verbs::Device peer{job.second};

	faults.create<Context>("open_device", [&] {
		return Context{verbs::checked(ibv_open_device(device.context->device), "open")};
	});
	faults.create<Pd>("alloc_pd", [&] {
		return Pd{verbs::checked(ibv_alloc_pd(device.context.get()), "ibv_alloc_pd")};
	});
	fail_queues(faults, device);
	fail_qps(faults, device, peer);
	fail_memory(faults, device);

	{
		Connection afterwards{device, peer, job.seed, 18};

		afterwards.post_more();
		afterwards.finish();
		require(!afterwards.has_failed(), "a connection failed afterwards");
	}
	// Anything that a failed verb had left behind would keep it busy.
	verbs::check(ibv_dealloc_pd(device.pd.release()), "ibv_dealloc_pd");
}
