// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "arena.hpp"

#include <algorithm>

namespace
{

constexpr size_t region_size = 20004;
constexpr size_t gap = 1004;
constexpr int flush_global = 1 << 8; // libibverbs 44 has no name for it
constexpr int remote_write = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;

struct Plan {
	int access;
	uint8_t content;
};

constexpr std::array<Plan, Arena::window> plans{{
	{IBV_ACCESS_MW_BIND, Arena::source_byte},
	{IBV_ACCESS_LOCAL_WRITE, 0},
	{IBV_ACCESS_REMOTE_READ, Arena::readable_byte},
	{IBV_ACCESS_REMOTE_READ | IBV_ACCESS_ON_DEMAND, Arena::readable_byte},
	{remote_write | flush_global, 0},
	{remote_write | IBV_ACCESS_ON_DEMAND, 0},
	{IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC, 0},
	{IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND, Arena::guard_byte},
	{verbs::all_access, Arena::guard_byte},
	{verbs::all_access, Arena::guard_byte},
}};

} // namespace

Arena::Arena(const verbs::Device &device)
    : bytes_(gap + plans.size() * (region_size + gap), guard_byte),
      other_pd_{verbs::checked(ibv_alloc_pd(device.context.get()), "ibv_alloc_pd")},
      window_{make_mw(device, IBV_MW_TYPE_1)}
{
	for (size_t i = 0; i < plans.size(); i++) {
		uint8_t *start = &bytes_[gap + i * (region_size + gap)];
		ibv_pd *pd = i == foreign ? other_pd_.get() : device.pd.get();

		std::fill_n(start, region_size, plans[i].content);
		mrs_[i].reset(ibv_reg_mr(pd, start, region_size, plans[i].access));
		// The ib_core of 6.1 knows no right to flush.
		if (!mrs_[i])
			mrs_[i].reset(verbs::checked(
				ibv_reg_mr(pd, start, region_size, plans[i].access & ~flush_global),
				"ibv_reg_mr"));
		ranges_[i] = {reinterpret_cast<uintptr_t>(start), region_size, mrs_[i]->rkey};
	}
	mrs_[revoked].reset();
	ranges_[window] = {ranges_[lender].addr + gap, region_size - 2 * gap, window_->rkey};
	original_ = bytes_;
}

void Arena::lend(ibv_qp *qp)
{
	ibv_mw_bind bind{};

	bind.bind_info = {mrs_[lender].get(), ranges_[window].addr, ranges_[window].length,
			  IBV_ACCESS_REMOTE_WRITE};
	verbs::check(ibv_bind_mw(qp, window_.get(), &bind), "ibv_bind_mw");
	ranges_[window].lkey = window_->rkey;
}

ibv_sge Arena::pick(Random &random, Region region, uint32_t length, uint32_t odds) const
{
	const ibv_sge &range = ranges_[region];
	const ibv_sge &other = ranges_[random.below(region_count)];
	const uint32_t room = range.length - std::min(length, range.length);

	if (!random.one_in(odds))
		return {range.addr + random.among({0U, room, random.below(room + 1)}), length,
			range.lkey};

	return random.among<ibv_sge>({
		{range.addr - random.among({1, 8}), length, range.lkey},
		{range.addr + room + random.among({1, 8}), length, range.lkey},
		{range.addr, length, range.lkey ^ 1},
		{other.addr, length, range.lkey},
		{other.addr, length, other.lkey},
		{other.addr + 8, length, other.lkey},
		{0 - uint64_t{length / 2}, length, range.lkey},
	});
}

void Arena::verify(std::initializer_list<Region> changeable) const
{
	std::vector<uint8_t> expected = original_;

	for (const Region region : changeable) {
		const size_t at = ranges_[region].addr - reinterpret_cast<uintptr_t>(bytes_.data());

		std::copy_n(&bytes_[at], ranges_[region].length, &expected[at]);
	}
	require(bytes_ == expected, "a byte changed that no key allows to");
}
