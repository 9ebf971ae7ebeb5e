// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The emulator has no VPCLMULQDQ, so this is the one test of the AVX variants in "make test".
#include <algorithm>
#include <array>
#include <cstring>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include "support/crc/crc.h"

namespace
{

constexpr size_t longest = 4096 + 128;
constexpr size_t alignments = 32;
constexpr uint8_t guard = 0xa5;

using Buffer = std::array<uint8_t, longest + 2 * alignments + 1>;

class Crc : public testing::TestWithParam<crc_variant>
{
protected:
	void SetUp() override
	{
		if (!crc_choose(GetParam()))
			GTEST_SKIP() << "this CPU lacks the instructions";
		std::ranges::generate(source, std::mt19937{});
	}

	// Calls check(dst, src, length, seed, crc) for every length and alignment of the source.
	// Every pair of alignments is met with every length modulo 128.
	template <typename Check> void for_all(const Check &check)
	{
		for (size_t offset = 0; offset < alignments; offset++) {
			const uint32_t seed = 0x9e3779b9 * offset;
			const uint8_t *src = &source[offset];
			uint32_t crc = seed;

			for (size_t len = 0; len <= longest; len++) {
				uint8_t *dst =
					&sink[alignments + (offset + len / 128) % alignments];

				std::memset(dst - alignments, guard, len + alignments + 1);
				ASSERT_TRUE(check(dst, src, len, seed, crc))
					<< len << " bytes at offset " << offset;
				crc = crc_by_table(crc, src + len, 1);
			}
		}
	}

	static bool is_exact_copy(const uint8_t *dst, const uint8_t *src, size_t len)
	{
		return !std::memcmp(dst, src, len) && dst[-1] == guard && dst[len] == guard;
	}

	Buffer source{};
	Buffer sink{};
};

TEST(CrcTable, GivesTheCheckValue)
{
	EXPECT_EQ(~crc_by_table(~0U, "123456789", 9), 0xcbf43926);
}

TEST_P(Crc, AgreesWithTheTable)
{
	for_all([](uint8_t *, const uint8_t *src, size_t len, uint32_t seed, uint32_t crc) {
		return crc_update(seed, src, len) == crc && crc_headers(seed, src, len) == crc;
	});
}

TEST_P(Crc, CopiesAndAgreesWithTheTable)
{
	for_all([](uint8_t *dst, const uint8_t *src, size_t len, uint32_t seed, uint32_t crc) {
		return crc_copy(seed, dst, src, len) == crc && is_exact_copy(dst, src, len);
	});
}

TEST_P(Crc, CopiesOtherBytesAndAgreesWithTheTable)
{
	for_all([](uint8_t *dst, const uint8_t *src, size_t len, uint32_t seed, uint32_t crc) {
		return crc_beside(seed, src, len, dst, src + 5) == crc &&
		       is_exact_copy(dst, src + 5, len);
	});
}

TEST_P(Crc, MovesAtEveryDistanceWithinAPage)
{
	std::vector<uint8_t> far(3 * longest);

	for (size_t at = 1; at <= 4096; at++) {
		const size_t len = 256 + at % 701;

		std::ranges::fill(far, guard);
		crc_move(&far[at], source.data(), len);
		ASSERT_TRUE(is_exact_copy(&far[at], source.data(), len)) << at;
	}
}

TEST_P(Crc, Moves)
{
	for_all([](uint8_t *dst, const uint8_t *src, size_t len, uint32_t, uint32_t) {
		crc_move(dst, src, len);
		return is_exact_copy(dst, src, len);
	});
}

INSTANTIATE_TEST_SUITE_P(Variants, Crc,
			 testing::Values(CRC_PLAIN, CRC_CLMUL, CRC_AVX2, CRC_AVX512));

} // namespace
