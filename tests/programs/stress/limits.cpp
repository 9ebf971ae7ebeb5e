// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Each count that the device reports can be reached, and one more is refused.
#include <cstdio>
#include <vector>

#include <arpa/inet.h>

#include "objects.hpp"

namespace
{

// `make` is told how many there are so far, and gives a null pointer if it is refused.
template <typename Make, typename Destroy>
void reach(const Job &job, const char *name, size_t limit, Make make, Destroy destroy)
{
	std::vector<decltype(make(0))> made;

	if (limit > job.amount)
		return;
	while (made.size() < limit)
		made.push_back(verbs::checked(make(made.size()), name));
	require(!make(limit) && errno == ENOMEM, "one too many was not refused with ENOMEM");
	for (auto *object : made)
		verbs::check(destroy(object), name);
	report(name, limit);
}

void reach_multicast_limits(const Job &job, const verbs::Device &device, ibv_cq *cq,
			    const ibv_device_attr &limits)
{
	struct Membership {
		ibv_qp *qp;
		ibv_gid group;
	};

	std::vector<Membership> memberships(limits.max_mcast_grp + 1);
	std::vector<Qp> qps;
	const auto attach = [&](size_t index, size_t qp, size_t group) {
		Membership &membership = memberships.at(index);

		if (qp == qps.size())
			qps.push_back(make_qp(device, IBV_QPT_UD, cq));
		membership = {qps[qp].get(), {{0xff, 0x0e}}};
		membership.group.global.interface_id = htobe64(1 + group);
		errno = ibv_attach_mcast(membership.qp, &membership.group, 0);
		return errno ? nullptr : &membership;
	};
	const auto detach = [](const Membership *membership) {
		return ibv_detach_mcast(membership->qp, &membership->group, 0);
	};

	reach(
		job, "groups", limits.max_mcast_grp, [&](size_t i) { return attach(i, 0, i); },
		detach);
	reach(
		job, "members", limits.max_mcast_qp_attach,
		[&](size_t i) { return attach(i, i, 0); }, detach);
}

} // namespace

void hoard(const Job &job)
{
	const verbs::Device device{job.first};
	uint64_t count = 1;

	while (ibv_alloc_pd(device.context.get()))
		count++;
	report("pds", count);
	while (std::getchar() != EOF)
		;
}

void reach_limits(const Job &job)
{
	const verbs::Device device{job.first};
	ibv_context *context = device.context.get();
	ibv_pd *pd = device.pd.get();
	const Cq cq = make_cq(device, 1);
	ibv_device_attr limits{};
	ibv_qp_init_attr qp{nullptr, cq.get(), cq.get(), nullptr, {1, 1, 1, 1, 0}, IBV_QPT_RC, 0};
	ibv_srq_init_attr srq{nullptr, {1, 1, 0}};
	ibv_ah_attr path{};

	path.is_global = path.port_num = 1;
	path.grh.dgid = device.gid;
	path.grh.sgid_index = device.gid_index;
	verbs::check(ibv_query_device(context, &limits), "ibv_query_device");
	reach_multicast_limits(job, device, cq.get(), limits);

	// This program has one PD and one CQ already.
	reach(
		job, "more_pds", limits.max_pd - 1, [&](size_t) { return ibv_alloc_pd(context); },
		ibv_dealloc_pd);
	reach(
		job, "more_cqs", limits.max_cq - 1,
		[&](size_t) { return ibv_create_cq(context, 1, nullptr, nullptr, 0); },
		ibv_destroy_cq);
	reach(
		job, "qps", limits.max_qp, [&](size_t) { return ibv_create_qp(pd, &qp); },
		ibv_destroy_qp);
	reach(
		job, "srqs", limits.max_srq, [&](size_t) { return ibv_create_srq(pd, &srq); },
		ibv_destroy_srq);
	reach(
		job, "ahs", limits.max_ah, [&](size_t) { return ibv_create_ah(pd, &path); },
		ibv_destroy_ah);
	reach(
		job, "mws", limits.max_mw, [&](size_t) { return ibv_alloc_mw(pd, IBV_MW_TYPE_1); },
		dealloc_mw);
	// The MRs are spread over many pages, as one page can be pinned only so often.
	std::vector<uint8_t> memory(size_t{1} << 24);

	reach(
		job, "mrs", limits.max_mr,
		[&](size_t i) {
			ibv_mr *mr = ibv_reg_mr(pd, &memory[i * 4096 % memory.size()], 1,
						IBV_ACCESS_LOCAL_WRITE);

			// Changing the last neither needs a place nor frees one.
			if (mr && i + 1 == static_cast<size_t>(limits.max_mr))
				require(!ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, nullptr,
						      nullptr, 0, IBV_ACCESS_REMOTE_READ),
					"ibv_rereg_mr");
			return mr;
		},
		ibv_dereg_mr);
}
