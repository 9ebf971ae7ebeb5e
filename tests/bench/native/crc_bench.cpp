// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Times the module's copy-and-CRC routine beside memcpy() followed by ISA-L's CRC-32.
#include <array>
#include <cstring>

#include <benchmark/benchmark.h>
#include <isa-l/crc.h>

#include "crc.h"

namespace
{

// A payload follows a BTH. It is half a page on, as some CPUs' string moves are ten times slower
// between addresses that nearly agree in their low twelve bits.
constexpr size_t payload_offset = 2048 + 12;

alignas(4096) std::array<uint8_t, 4096> memory;
alignas(4096) std::array<uint8_t, 8192> packet;

template <typename Pass> void time(benchmark::State &state, const Pass &pass)
{
	const size_t len = state.range(0);

	for ([[maybe_unused]] auto iteration : state) {
		benchmark::DoNotOptimize(pass(&packet[payload_offset], memory.data(), len));
		benchmark::ClobberMemory();
	}
	state.SetBytesProcessed(state.iterations() * state.range(0));
}

void rove(benchmark::State &state, crc_variant variant)
{
	if (!crc_choose(variant))
		return state.SkipWithError("this CPU lacks the instructions");
	time(state, [](uint8_t *dst, const uint8_t *src, size_t len) {
		return crc_copy(~0U, dst, src, len);
	});
}

void memcpy_and_isal(benchmark::State &state)
{
	time(state, [](uint8_t *dst, const uint8_t *src, size_t len) {
		std::memcpy(dst, src, len);
		return crc32_gzip_refl(0, dst, len);
	});
}

BENCHMARK_CAPTURE(rove, shifts, CRC_PLAIN)->Arg(256)->Arg(1024)->Arg(4096);
BENCHMARK_CAPTURE(rove, pclmulqdq, CRC_CLMUL)->Arg(256)->Arg(1024)->Arg(4096);
BENCHMARK_CAPTURE(rove, avx2, CRC_AVX2)->Arg(256)->Arg(1024)->Arg(4096);
BENCHMARK_CAPTURE(rove, avx512, CRC_AVX512)->Arg(256)->Arg(1024)->Arg(4096);
BENCHMARK(memcpy_and_isal)->Arg(256)->Arg(1024)->Arg(4096);

} // namespace

BENCHMARK_MAIN();
