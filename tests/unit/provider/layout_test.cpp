// SPDX-License-Identifier: GPL-2.0-only OR MIT
// This machine's libibverbs, made to look like releases that have more operations or a longer QP.
#include <algorithm>
#include <cstring>

#include <dlfcn.h>
#include <gtest/gtest.h>

#include "rove/layout.hpp"

namespace
{

using namespace rove::libibverbs;

Library real;
size_t inserted_at;

// Takes a table that has one more entry, at inserted_at, than the real library knows of.
void set_longer_table(Context *context, const void *table)
{
	const auto *entries = static_cast<void *const *>(table);
	std::vector<void *> shorter(entries, entries + table_size);

	shorter.erase(shorter.begin() + static_cast<ptrdiff_t>(inserted_at));
	real.set_ops(context, shorter.data());
}

template <size_t word> ibv_qp_ex *with_mask_at(ibv_qp *qp)
{
	uint32_t mask = 0;

	std::memcpy(&mask,
		    reinterpret_cast<std::byte *>(qp) + Qp::tail_offset + word * sizeof(void *),
		    sizeof(mask));
	return mask & is_extended ? reinterpret_cast<ibv_qp_ex *>(qp) : nullptr;
}

std::optional<Positions> positions_in(const Library &library)
{
	Device device{};

	// The library frees a device whose count of references falls to zero.
	device.for_the_library.fill(0x0101010101010101);

	ibv_context *scratch = library.make_context(&device.device, -1, 0);
	const auto positions = find_positions(library, *scratch);

	library.free_context(scratch);
	return positions;
}

class Layout : public testing::Test
{
	void SetUp() override
	{
		ASSERT_TRUE(real.find_symbols(dlopen("libibverbs.so.1", RTLD_NOW)));
	}
};

TEST_F(Layout, OperationsAreFoundInTheOrderOfTheirNames)
{
	const Positions positions = positions_in(real).value_or(Positions{});

	EXPECT_EQ(std::ranges::adjacent_find(positions, std::greater_equal{}), positions.end());
}

TEST_F(Layout, ANewOperationAnywhereIsAllowedForOrRefused)
{
	const Positions before = positions_in(real).value_or(Positions{});
	const size_t create_cq_ex = before[static_cast<size_t>(Op::create_cq_ex)];
	Library later = real;

	later.set_ops = set_longer_table;
	for (inserted_at = 0; inserted_at <= before.back() + 1; inserted_at++) {
		const bool ambiguous = inserted_at - create_cq_ex <= 1;
		Positions moved = before;

		for (size_t &position : moved)
			position += position >= inserted_at ? 1 : 0;
		EXPECT_EQ(positions_in(later), ambiguous ? std::nullopt : std::optional{moved})
			<< "inserted at " << inserted_at;
	}
}

TEST_F(Layout, AnOperationThatTheLibraryNoLongerCallsIsRefused)
{
	Library later = real;

	later.unimport_pd = [](ibv_pd *) {};
	EXPECT_EQ(positions_in(later), std::nullopt);
}

TEST_F(Layout, TheMaskOfAQpIsFoundUnlessThereIsNoRoomForIt)
{
	Library other = real;

	other.qp_to_qp_ex = with_mask_at<0>;
	EXPECT_EQ(find_qp_mask(other), 0U);
	other.qp_to_qp_ex = with_mask_at<9>;
	EXPECT_EQ(find_qp_mask(other), 9U);
	other.qp_to_qp_ex = with_mask_at<31>;
	EXPECT_EQ(find_qp_mask(other), std::nullopt);
}

} // namespace
